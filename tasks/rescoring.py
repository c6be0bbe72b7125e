"""The stages `decode/SYSTEM+ngram/SPLIT` and `decode/SYSTEM+rnnlm/SPLIT`."""

from senone.model import NGRAM_FILE
from storage.workspace import Artifact
from tasks.job import Job, Summary
from tasks.shards.rescoring import Models, rescore_shard


def rescore(
    job: Job, lattices: Artifact, vocabulary: Artifact, old: Artifact, new: Artifact, neural: Artifact | None = None
) -> Summary:
    """`neural` holds the neural language model and its interpolation."""
    digest = "".join(each.digest for each in (old, new, neural, vocabulary) if each)
    ngrams = old.path / NGRAM_FILE, new.path / NGRAM_FILE
    models = Models(*ngrams, neural.path if neural else None, vocabulary.path, digest)
    job.cluster.map(rescore_shard, lattices.parts, job.folder, models, progress=job.progress)
    return lattices.summary
