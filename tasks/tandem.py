"""The stage `train/tandem`."""

from senone.front_end import FrontEnd
from senone.tandem.settings import TandemSettings
from storage.workspace import Artifact
from tasks.attributes import from_raw_frames
from tasks.gmm import train_gmm
from tasks.job import Job, Summary


def train_tandem(
    job: Job, posteriors: Artifact, inputs: Artifact, lexicon: Artifact, alignments: Artifact, settings: TandemSettings
) -> Summary:
    summary = train_gmm(job, posteriors, inputs, lexicon, alignments, settings)
    front_end, parameters = from_raw_frames(posteriors, FrontEnd.load(job.folder))
    front_end.save(job.folder)
    return summary | {"parameters": summary["parameters"] + parameters}
