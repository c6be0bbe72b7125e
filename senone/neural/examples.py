"""Aligned utterances, and the chunks that a network trains on."""

import hashlib
import zlib
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from senone.arrays import Floats, Ints, offsets_of

NO_TARGET = -100  # What torch's losses ignore.
_MAX_HELD_OUT_FRAMES = 60_000


@dataclass(frozen=True)
class Example:
    """One aligned utterance."""

    group: str  # Examples of one group, such as an utterance and its perturbed copies, are held out together.
    frames: Floats  # (frames, dim)
    targets: Ints  # (frames,)


@dataclass(frozen=True)
class Batch:
    frames: Floats  # (chunks, times with context, dim)
    targets: Ints  # (chunks, targets)


def split_held_out(examples: Sequence[Example], share: float) -> tuple[list[Example], list[Example]]:
    """Training and held-out examples. Groups are held out in the order of their hashes; a lone group is both."""
    frames: Counter[str] = Counter()
    for example in examples:
        frames[example.group] += len(example.targets)
    room = min(share * frames.total(), _MAX_HELD_OUT_FRAMES)
    groups = sorted(frames, key=lambda group: hashlib.sha256(group.encode()).digest())
    fitting = int(np.searchsorted(np.cumsum([frames[group] for group in groups]), room, side="right"))
    held = set(groups[:fitting]) or {min(groups, key=frames.__getitem__)}
    held_out = [example for example in examples if example.group in held]
    return [example for example in examples if example.group not in held] or held_out, held_out


class Tape:
    """Examples end to end, each between repeats of its edge frames, so that a chunk may be cut anywhere."""

    def __init__(self, examples: Sequence[Example], context: tuple[int, int], chunk_targets: int, step: int) -> None:
        before, after = context
        offsets = offsets_of([before + len(example.targets) + after for example in examples])
        self.frames = np.empty((offsets[-1], examples[0].frames.shape[1]), np.float32)
        self.targets = np.full(offsets[-1], NO_TARGET, np.int64)
        for example, start, end in zip(examples, offsets, offsets[1:], strict=False):
            self.frames[start:end] = np.pad(example.frames, (context, (0, 0)), mode="edge")
            self.targets[start + before : end - after] = example.targets
        self._times = np.arange(-before, (chunk_targets - 1) * step + 1 + after)
        self._target_columns = before + step * np.arange(chunk_targets)
        self._span = chunk_targets * step
        self._first_target = before
        self.num_chunks = -(-len(self.targets) // self._span)

    def checksum(self) -> int:
        return zlib.crc32(self.frames.data, zlib.crc32(self.targets.data))

    def num_batches(self, batch_chunks: int) -> int:
        return -(-self.num_chunks // batch_chunks)

    def in_order(self, batch_chunks: int) -> Iterator[Batch]:
        starts = self._first_target + self._span * np.arange(self.num_chunks)
        for first in range(0, len(starts), batch_chunks):
            rows = starts[first : first + batch_chunks, None] + self._times
            batch = self._cut(rows)
            batch.targets[rows[:, self._target_columns] >= len(self.targets)] = NO_TARGET
            yield batch

    def shuffled(self, batch_chunks: int, tempo: float, random: np.random.Generator) -> Iterator[Batch]:
        """One epoch of equal batches, cut at new places. A chunk changes tempo by skipping or repeating frames."""
        starts = self._span * random.permutation(self.num_chunks) + random.integers(self._span, size=self.num_chunks)
        for batch_starts in np.resize(starts, (self.num_batches(batch_chunks), batch_chunks, 1)):
            rates = random.uniform(1 - tempo, 1 + tempo, batch_starts.shape)
            rows = batch_starts + np.floor(rates * self._times + random.random(rates.shape)).astype(np.int64)
            yield self._cut(rows)

    def _cut(self, rows: Ints) -> Batch:
        rows = rows % len(self.targets)
        return Batch(self.frames.take(rows, axis=0), self.targets[rows[:, self._target_columns]])
