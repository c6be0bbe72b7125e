"""Choosing the examples that become templates."""

from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from senone.arrays import Ints, offsets_of, rows_of
from senone.dtw.settings import DtwSettings
from senone.hmm.alignment import Alignment
from senone.hmm.phones import FIRST, POSITIONS, SILENCE

PAUSE = ""  # The word of a stretch of silence.


class Example(NamedTuple):
    word: str
    utterance: int
    start: int  # It covers frames start:end.
    end: int


class Census(NamedTuple):
    """Of one shard's examples, by word."""

    counts: Counter[str]
    frames: Counter[str]

    @classmethod
    def of(cls, examples: Sequence[Example]) -> "Census":
        frames: Counter[str] = Counter()
        for each in examples:
            frames[each.word] += each.end - each.start
        return cls(Counter(each.word for each in examples), frames)


def aligned_examples(
    alignment: Alignment, transcripts: Sequence[Sequence[str]], silent_words: Collection[str]
) -> Iterator[Example]:
    """The words and pauses of each aligned utterance."""
    offsets, phones, _, durations = alignment.whole_phones()
    for utterance, (runs, transcript) in enumerate(zip(map(slice, offsets, offsets[1:]), transcripts, strict=True)):
        firsts = np.flatnonzero(phones[runs] % POSITIONS <= FIRST)
        bounds = offsets_of(durations[runs])[np.append(firsts, len(phones[runs]))].tolist()
        pauses, words = phones[runs][firsts] == SILENCE, [word for word in transcript if word not in silent_words]
        if len(words) == np.count_nonzero(~pauses):
            spoken = iter(words)
            for pause, span in zip(pauses, pairwise(bounds), strict=True):
                yield Example(PAUSE if pause else next(spoken), utterance, *span)


def choose_examples(shards: Sequence[Census], words: Collection[str], settings: DtwSettings) -> list[dict[str, Ints]]:
    """For each shard, which of its examples of each word to keep. They lie evenly through the corpus's speakers."""
    counts, frames = Counter[str](), Counter[str]()
    for shard in shards:
        counts.update(shard.counts)
        frames.update(shard.frames)
    spoken = sorted(word for word in counts if word in words)
    totals = np.array([counts[word] for word in spoken], dtype=np.int64)
    quotas = _quotas(totals, np.array([frames[word] for word in spoken]) / totals, settings)
    chosen = {word: evenly(total, quota) for word, total, quota in zip(spoken, totals, quotas, strict=True) if quota}
    passed, result = Counter[str](), list[dict[str, Ints]]()
    for shard in shards:
        own: dict[str, Ints] = {word: chosen[word] - passed[word] for word in shard.counts if word in chosen}
        result.append({word: ranks[(ranks >= 0) & (ranks < shard.counts[word])] for word, ranks in own.items()})
        passed.update(shard.counts)
    return result


def evenly(total: int, wanted: int) -> Ints:
    """Up to `wanted` distinct indices, spread over `range(total)`."""
    count = min(total, wanted)
    return (2 * np.arange(count) + 1) * total // max(2 * count, 1)


def _quotas(counts: Ints, lengths: np.ndarray, settings: DtwSettings) -> Ints:
    """(words,) templates, which grow with the root of a word's count until `max_frames` is spent."""
    offsets = offsets_of(np.minimum(counts, min(settings.examples or settings.max_frames, settings.max_frames)))
    words = rows_of(offsets)
    ranks = np.arange(len(words)) - offsets[words] + 1
    worth = counts[words] / ranks**2
    if lengths.sum() <= settings.max_frames:  # Then no word need go without.
        worth[ranks == 1] = np.inf
    taken = words[np.argsort(-worth, kind="stable")]
    fitting = max(int(np.searchsorted(np.cumsum(lengths[taken]), settings.max_frames, "right")), 1)
    return np.bincount(taken[:fitting], minlength=len(counts))
