"""The stages `train/rnnlm` and `interpolation`, and their perplexities."""

from pathlib import Path

from senone.corpus.records import Text
from senone.files import copy_file
from senone.lattice.settings import NeuralRescoringSettings
from senone.model import RNNLM_FILE
from senone.rnnlm.settings import RnnLmSettings
from storage.workspace import Artifact
from tasks.epochs import run_training
from tasks.job import Job, Source, Summary
from tasks.shards.rnnlm import fit_rnnlm, write_interpolation


def train_rnnlm(
    job: Job, settings: RnnLmSettings, lm_text: Source[Path] | None = None, transcripts: Source[Text] | None = None
) -> Summary:
    """Takes one of the two texts, so that new transcripts do not retrain a model of the other."""
    sentences = [words for _, words in sorted(transcripts.value.items())] if transcripts else []
    summary, epochs = run_training(job, fit_rnnlm, lm_text and lm_text.value, sentences, settings, job.folder)
    return summary | {"epochs": epochs}


def interpolate(
    job: Job, rnnlm: Artifact, lm: Artifact, transcripts: Source[Text], settings: NeuralRescoringSettings
) -> Summary:
    """Writes the neural model again, beside the weight that suits these transcripts."""
    copy_file(rnnlm.path / RNNLM_FILE, job.folder / RNNLM_FILE)
    dev = [words for _, words in sorted(transcripts.value.items())]
    return job.cluster.run(write_interpolation, job.folder, lm.path, dev, settings)


def quote_perplexity(job: Job, interpolation: Artifact, model: str) -> Summary:
    """As the stage of an n-gram model's perplexity gives it."""
    summary = interpolation.summary
    (job.folder / "perplexity.txt").write_text(f"{summary['perplexities'][model]}\n")
    return {"value": summary["perplexities"][model]} | {name: summary[name] for name in ("words", "unknown_words")}
