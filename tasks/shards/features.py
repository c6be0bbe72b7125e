"""Extracting a shard's features, and its CMVN statistics."""

from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np

from senone.arrays import Floats
from senone.corpus.audio import stream_audio
from senone.corpus.checks import find_sample_fault
from senone.corpus.records import Utterance
from senone.corpus.sharding import speaker_groups
from senone.errors import InputError
from senone.features.cmvn import cmvn_sums
from senone.features.recordings import analyse
from senone.features.settings import FeatureSettings
from senone.features.spectral import FeatureExtractor
from senone.sums import Sums
from storage.digests import UNREADABLE
from storage.features import FeatureShard, read_features, write_features


class Extraction(NamedTuple):
    recordings: list[tuple[Utterance, str]]
    earlier: list[Path]  # Shards that already hold the features of some of these recordings.
    output: Path


class Extracted(NamedTuple):
    frames: int
    reused: int
    unreadable: dict[str, str]  # Why, by utterance id.


def extract_shard(work: Extraction, settings: FeatureSettings, sample_rate: int, speed: float = 1) -> Extracted:
    """Audio that is unreadable or digital silence has no frames: it is not trained on, and scores as deletions."""
    utterances, digests = zip(*work.recordings, strict=True)
    wanted = set(digests) - {UNREADABLE}
    known: dict[str, Floats] = {}
    for shard in map(read_features, work.earlier):
        rows = zip(shard.recordings, shard.frames, strict=True)
        known |= {digest: frames.copy() for digest, frames in rows if digest in wanted and len(frames)}
    extract, unreadable = FeatureExtractor(settings, sample_rate), {}

    def features(utterance: Utterance, digest: str) -> Floats:
        try:
            return analyse(_audible(utterance, round(sample_rate / speed)), extract).frames
        except InputError as error:
            if isinstance(error.__cause__, OSError) and digest != UNREADABLE:
                # The file was readable a moment ago. Its key must not come to stand for no features.
                raise OSError(str(error)) from error
            unreadable[utterance.id] = str(error)
            return extract(np.zeros(0, dtype=np.float32))

    frames = [known[digest] if digest in known else features(each, digest) for each, digest in work.recordings]
    ids, speakers = [each.id for each in utterances], [each.speaker for each in utterances]
    write_features(work.output, FeatureShard(ids, speakers, list(digests), frames))
    return Extracted(sum(map(len, frames)), sum(digest in known for digest in digests), unreadable)


def _audible(utterance: Utterance, sample_rate: int) -> Iterator[Floats]:
    """The blocks of `stream_audio`, and then an error if they were all digital silence."""
    extremes: list[float] = []
    for block in filter(len, stream_audio(utterance, sample_rate)):
        extremes += block.min(), block.max()
        yield block
    if fault := find_sample_fault(np.array(extremes)):
        raise InputError(f"{utterance.origin}: {fault.message}. {fault.remedy}")


def by_speaker(shard: FeatureShard) -> list[list[Floats]]:
    return [shard.frames[group] for group in speaker_groups(shard.speakers)]


def shard_cmvn(part: Path) -> Sums:
    shard = read_features(part)
    return cmvn_sums(by_speaker(shard), shard.frames[0].shape[1])
