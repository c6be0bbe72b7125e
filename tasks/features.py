"""The stages `features/SPLIT`, `fbank/SPLIT` and their `cmvn`."""

from pathlib import Path

import numpy as np

from senone.errors import InputError
from senone.features.cmvn import fit_cmvn
from senone.features.settings import CmvnSettings, FeatureSettings
from senone.front_end import FrontEnd, FrontEndSettings
from senone.urls import each_file
from storage.digests import digest_of
from storage.features import read_recordings
from storage.workspace import Artifact, part_name
from tasks.job import Job, Source, Summary
from tasks.shards.features import Extraction, extract_shard, shard_cmvn
from tasks.sources import Recording


def extract_features(
    job: Job, audio: Source[list[list[Recording]]], settings: FeatureSettings, sample_rate: int, speed: float = 1
) -> Summary:
    """Features that the workspace already has for the same audio are copied, not extracted again."""
    extractor = digest_of([job.identity.code, settings.model_dump_json(), sample_rate, speed])
    holders: dict[str, Path] = {}
    for earlier in [] if job.forced else job.workspace.artifacts(job.identity.stage.partition("/")[0])[::-1]:
        if earlier.summary.get("extractor") == extractor:
            held = zip(earlier.parts, each_file(read_recordings, earlier.parts), strict=True)
            holders |= {digest: part for part, digests in held for digest in digests}
    work = [
        Extraction(
            shard, sorted({holders[digest] for _, digest in shard if digest in holders}), job.folder / part_name(index)
        )
        for index, shard in enumerate(audio.value)
    ]
    results = job.cluster.map(extract_shard, work, settings, sample_rate, speed, progress=job.progress)
    utterances, reused = sum(map(len, audio.value)), sum(result.reused for result in results)
    unreadable = {id_: why for result in results for id_, why in result.unreadable.items()}
    return {
        "extractor": extractor,
        "utterances": utterances,
        "extracted": utterances - reused,
        "frames": sum(result.frames for result in results),
        "warnings": [f"{id_} has no features: {why}" for id_, why in unreadable.items()],
    }


def fit_normaliser(
    job: Job, features: Artifact, raw: FeatureSettings, settings: CmvnSettings, sample_rate: int
) -> Summary:
    """Writes the front end that only normalises. Each system adds its own projection."""
    if not features.summary["frames"]:
        raise InputError("None of the training audio can be read. `senone validate` says why.")
    cmvn = fit_cmvn(job.cluster.total(shard_cmvn, features.parts))
    front_end_settings = FrontEndSettings(sample_rate=sample_rate, features=raw, cmvn=settings)
    FrontEnd(front_end_settings, cmvn, np.eye(raw.dimension, dtype=np.float32)).save(job.folder)
    return {}
