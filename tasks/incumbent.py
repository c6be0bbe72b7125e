"""The stages that take the promoted model in, so that it is decoded and scored like any other."""

import shutil

from senone.model import NGRAM_FILE, ModelCard
from storage.workspace import Artifact
from tasks.job import Job, Source, Summary


def import_model(job: Job, model: Source[Artifact]) -> Summary:
    """The result serves as acoustic model, graph and vocabulary, and its summary as the tuned weights."""
    for name in model.value.sizes:
        shutil.copyfile(model.value.path / name, job.folder / name)
    return ModelCard.load(job.folder).weights._asdict()


def import_ngram(job: Job, model: Artifact, file: str) -> Summary:
    shutil.copyfile(model.path / file, job.folder / NGRAM_FILE)
    return {}
