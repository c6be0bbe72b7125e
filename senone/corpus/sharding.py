"""Cutting a split into shards. The cuts depend on the data alone, never on the number of workers."""

import heapq
import math
from collections.abc import Sequence
from itertools import groupby

from senone.corpus.records import Seconds

_SHARD_SECONDS = 30 * 60
_LEAST_SHARDS = 8
# A speaker with more than a shard's share is cut, but never finer than this: ample for CMVN and for fMLLR.
_LEAST_PIECE_SECONDS = 5 * 60


def plan_shards(speakers: Sequence[str | None], durations: Sequence[Seconds]) -> list[list[int]]:
    """The utterances of each shard, by index. A speaker's are neighbours, and shards are about equally long."""
    total = sum(durations)
    num_shards = max(_LEAST_SHARDS, 4 * math.ceil(total / _SHARD_SECONDS / 4))
    longest = max(total / num_shards, _LEAST_PIECE_SECONDS)
    pieces: list[list[int]] = []
    order = sorted(range(len(speakers)), key=lambda index: speakers[index] or "")
    for group in speaker_groups([speakers[index] for index in order]):
        members = order[group]
        count = min(max(round(sum(durations[index] for index in members) / longest), 1), len(members))
        pieces += [members[start::count] for start in range(count)]
    shards: list[list[int]] = [[] for _ in range(min(num_shards, len(pieces)))]
    loads = [(0.0, 0, shard) for shard in range(len(shards))]
    for seconds, piece in sorted(((sum(durations[index] for index in piece), piece) for piece in pieces), reverse=True):
        load, _, shard = heapq.heappop(loads)
        shards[shard] += piece
        heapq.heappush(loads, (load + seconds, len(shards[shard]), shard))
    return [sorted(shard, key=lambda index: (speakers[index] or "", index)) for shard in shards]


def speaker_groups(speakers: Sequence[str | None]) -> list[slice]:
    """The stretches that have one speaker. An utterance with none named is a stretch of its own."""
    runs = (list(run) for _, run in groupby(range(len(speakers)), key=lambda index: speakers[index] or index))
    return [slice(run[0], run[-1] + 1) for run in runs]
