"""Aligned utterances, and the chunks that a network trains on."""

import hashlib
import zlib
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from senone.arrays import Bools, Floats, Ints, offsets_of

_MAX_HELD_OUT_FRAMES = 60_000
_MAX_PADDING = 15  # Beyond this a network sees the next utterance. More would be work for nothing.


@dataclass(frozen=True)
class Example:
    """One aligned utterance."""

    group: str  # Examples of one group, such as an utterance and its perturbed copies, are held out together.
    frames: Floats  # (frames, dim)
    senones: Ints  # (runs,)
    durations: Ints  # (runs,) frames


@dataclass(frozen=True)
class Batch:
    frames: Floats  # (chunks, times with context, dim)
    real: Bools  # (chunks, targets): False between utterances
    runs: Ints  # (chunks, targets) indices into the tape's `senones`
    earliest: Ints  # (chunks, targets): the run that lies the tolerance earlier,
    latest: Ints  # and later.


def split_held_out(examples: Sequence[Example], share: float) -> tuple[list[Example], list[Example]]:
    """Training and held-out examples. Groups are held out in the order of their hashes; a lone group is both."""
    frames: Counter[str] = Counter()
    for example in examples:
        frames[example.group] += len(example.frames)
    room = min(share * frames.total(), _MAX_HELD_OUT_FRAMES)
    groups = sorted(frames, key=lambda group: hashlib.sha256(group.encode()).digest())
    fitting = int(np.searchsorted(np.cumsum([frames[group] for group in groups]), room, side="right"))
    held = set(groups[:fitting]) or {min(groups, key=frames.__getitem__)}
    held_out = [example for example in examples if example.group in held]
    return [example for example in examples if example.group not in held] or held_out, held_out


class Tape:
    """Examples in a loop, each between repeats of its edge frames, so that a chunk may be cut anywhere.

    Run numbers go on rising in the next turn of the loop: take them modulo the number of `senones`.
    """

    def __init__(
        self, examples: Sequence[Example], context: tuple[int, int], chunk_targets: int, step: int, tolerance: int = 0
    ) -> None:
        padding = before, after = min(context[0], _MAX_PADDING), min(context[1], _MAX_PADDING)
        offsets = offsets_of([before + len(example.frames) + after for example in examples])
        self.frames = np.empty((offsets[-1], examples[0].frames.shape[1]), np.float32)
        self.senones = np.concatenate([example.senones for example in examples]).astype(np.int64)
        self._real, self._runs = np.zeros(offsets[-1], bool), np.empty(offsets[-1], np.int32)
        firsts = offsets_of([len(example.senones) for example in examples])
        for example, start, end, first in zip(examples, offsets, offsets[1:], firsts, strict=False):
            self.frames[start:end] = np.pad(example.frames, (padding, (0, 0)), mode="edge")
            self._real[start + before : end - after] = True
            runs = first + np.repeat(np.arange(len(example.senones)), example.durations)
            self._runs[start:end] = np.pad(runs, padding, mode="edge")
        self._times = np.arange(-context[0], (chunk_targets - 1) * step + 1 + context[1])
        self._target_columns = context[0] + step * np.arange(chunk_targets)
        self._span, self._first_target, self._tolerance = chunk_targets * step, before, tolerance
        self.num_chunks = -(-len(self.frames) // self._span)

    def checksum(self) -> int:
        return zlib.crc32(self.frames.data, zlib.crc32(self._runs.data, zlib.crc32(self.senones.data)))

    def num_batches(self, batch_chunks: int) -> int:
        return -(-self.num_chunks // batch_chunks)

    def in_order(self, batch_chunks: int) -> Iterator[Batch]:
        starts = self._first_target + self._span * np.arange(self.num_chunks)
        for first in range(0, len(starts), batch_chunks):
            rows = starts[first : first + batch_chunks, None] + self._times
            batch = self._cut(rows)
            batch.real[rows[:, self._target_columns] >= len(self.frames)] = False
            yield batch

    def shuffled(self, batch_chunks: int, tempo: float, random: np.random.Generator) -> Iterator[Batch]:
        """One epoch of equal batches, cut at new places. A chunk changes tempo by skipping or repeating frames."""
        starts = self._span * random.permutation(self.num_chunks) + random.integers(self._span, size=self.num_chunks)
        for batch_starts in np.resize(starts, (self.num_batches(batch_chunks), batch_chunks, 1)):
            rates = random.uniform(1 - tempo, 1 + tempo, batch_starts.shape)
            rows = batch_starts + np.floor(rates * self._times + random.random(rates.shape)).astype(np.int64)
            yield self._cut(rows)

    def _cut(self, rows: Ints) -> Batch:
        size, targets = len(self.frames), rows[:, self._target_columns]
        places = (targets + shift for shift in (0, -self._tolerance, self._tolerance))
        runs = (self._runs[each % size] + each // size * len(self.senones) for each in places)
        return Batch(self.frames.take(rows % size, axis=0), self._real[targets % size], *runs)
