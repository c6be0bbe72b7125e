"""The stage `decode/SYSTEM/SPLIT` of a system without HMMs."""

from senone.model import DirectKind
from storage.workspace import Artifact
from tasks.decoding import summarise_decoding
from tasks.job import Job, Summary
from tasks.shards.direct import decode_shard


def decode_directly(job: Job, features: Artifact, kind: DirectKind, model: Artifact, vocabulary: Artifact) -> Summary:
    """Writes lattices, sharded like the features."""
    parts = (kind, model.path, vocabulary.path, model.digest + vocabulary.digest)
    seconds = job.cluster.map(decode_shard, features.parts, job.folder, *parts, progress=job.progress)
    return summarise_decoding(kind, seconds, features, model)
