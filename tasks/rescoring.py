"""The stage `decode/SYSTEM+ngram/SPLIT`."""

from senone.model import NGRAM_FILE
from storage.workspace import Artifact
from tasks.job import Job, Summary
from tasks.shards.rescoring import rescore_shard


def rescore(job: Job, lattices: Artifact, vocabulary: Artifact, old: Artifact, new: Artifact) -> Summary:
    models = old.path / NGRAM_FILE, new.path / NGRAM_FILE
    job.cluster.map(rescore_shard, lattices.parts, job.folder, *models, vocabulary.path, progress=job.progress)
    return lattices.summary
