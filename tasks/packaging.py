"""The stage `model/SYSTEM`: a folder that users can take away."""

import shutil

from senone.lattice.lattice import Weights
from senone.lattice.settings import DecisionSettings
from senone.model import NGRAM_FILE, RESCORING_FILES, ModelCard
from senone.search.settings import SearchSettings
from storage.workspace import Artifact
from tasks.job import Job, Source, Summary


def package_model(
    job: Job,
    acoustic: Artifact,
    vocabulary: Artifact,
    graph: Artifact,
    weights: Artifact,
    search: SearchSettings,
    decision: DecisionSettings,
    data: Source[dict],
    dev: Artifact,
    test: Artifact,
    old: Artifact | None = None,
    new: Artifact | None = None,
) -> Summary:
    for artifact in (acoustic, vocabulary, graph):
        for name in artifact.sizes.keys() - {part.name for part in artifact.parts}:
            shutil.copyfile(artifact.path / name, job.folder / name)
    for lm, name in zip((old, new), RESCORING_FILES, strict=True):
        if lm:
            shutil.copyfile(lm.path / NGRAM_FILE, job.folder / name)
    ModelCard(
        system=job.identity.stage.rpartition("/")[2],
        search=search.model_copy(update={"engine": "auto"}),
        weights=Weights(**weights.summary),
        decision=decision,
        rescores=new is not None,
        description={"data": data.value, "dev": dev.summary, "test": test.summary},
    ).save(job.folder)
    return {}
