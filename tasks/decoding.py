"""The stage `decode/SYSTEM/SPLIT`."""

from senone.front_end import FrontEnd
from senone.search.settings import SearchSettings
from storage.workspace import Artifact
from tasks.job import Job, Summary
from tasks.shards.decoding import Parts, decode_shard


def decode(job: Job, features: Artifact, acoustic: Artifact, graph: Artifact, settings: SearchSettings) -> Summary:
    """Writes lattices, sharded like the features."""
    parts = Parts(acoustic.path, graph.path, settings, acoustic.digest + graph.digest)
    seconds = job.cluster.map(decode_shard, features.parts, job.folder, parts, progress=job.progress)
    return summarise_decoding(settings.engine, seconds, features, acoustic)


def summarise_decoding(engine: str, seconds: list[float], features: Artifact, model: Artifact) -> Summary:
    speech = features.summary["frames"] * FrontEnd.load(model.path).settings.features.frame_shift
    return {"engine": engine, "real_time_factor": sum(seconds) / max(speech, 1e-9)}
