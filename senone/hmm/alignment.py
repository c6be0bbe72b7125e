"""Alignments of a batch of utterances, as runs of frames in one HMM state."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from senone.arrays import Bools, Ints, offsets_of, rows_of
from senone.hmm.phones import GARBAGE, POSITIONS, SILENCE
from senone.hmm.tree import Tree, senones_of


class Alignment(NamedTuple):
    """Holds no senones, so it serves any tree. An utterance that is not aligned has no runs."""

    offsets: Ints  # (utterances + 1,) int64: each utterance's runs
    phones: Ints  # (runs,) int32
    steps: Ints  # (runs,) int32
    durations: Ints  # (runs,) int32 frames

    @classmethod
    def of(cls, utterances: Sequence[Ints]) -> "Alignment":
        """From each utterance's (runs, 3) rows of phone, step and duration."""
        columns = np.concatenate([NO_RUNS, *utterances]).astype(np.int32).T.copy()
        return cls(offsets_of([len(runs) for runs in utterances]), *columns)

    @classmethod
    def joined(cls, alignments: Sequence["Alignment"]) -> "Alignment":
        """All their utterances, in order."""
        offsets, *columns = zip(*alignments, strict=True)
        return cls(offsets_of(np.concatenate(list(map(np.diff, offsets)))), *map(np.concatenate, columns))

    @property
    def aligned(self) -> Bools:
        """(utterances,)"""
        return np.diff(self.offsets) > 0

    def of_utterances(self, utterances: slice) -> "Alignment":
        offsets = self.offsets[utterances.start : utterances.stop + 1]
        return Alignment(offsets - offsets[0], *(column[offsets[0] : offsets[-1]] for column in self[1:]))

    def keeping(self, wanted: Bools) -> "Alignment":
        """With only the (utterances,) `wanted` ones still aligned."""
        runs = wanted[rows_of(self.offsets)]
        return Alignment(offsets_of(np.diff(self.offsets) * wanted), *(column[runs] for column in self[1:]))

    def stretched(self, lengths: Ints) -> "Alignment":
        """Spread over (utterances,) other numbers of frames. A run may be left with none."""
        kept = self.keeping(lengths > 0)
        owners, ends = rows_of(kept.offsets), offsets_of(kept.durations)
        starts = ends[kept.offsets]
        shares = (ends[1:] - starts[owners]) / np.diff(starts)[owners]
        bounds = offsets_of(lengths * kept.aligned)[owners] + np.rint(shares * lengths[owners])
        return kept._replace(durations=np.diff(bounds, prepend=0).astype(np.int32))

    def contexts(self) -> Ints:
        """(runs, 4) left base, phone, right base and step. Beyond an utterance's ends lies silence."""
        starts = self.steps == 0
        bases, utterances = self.phones[starts] // POSITIONS, rows_of(self.offsets)[starts]
        left, right = np.full((2, len(bases)), SILENCE, dtype=np.int32)
        together = utterances[1:] == utterances[:-1]
        left[1:][together], right[:-1][together] = bases[:-1][together], bases[1:][together]
        phone_of_run = np.cumsum(starts) - 1
        return np.column_stack([left[phone_of_run], self.phones, right[phone_of_run], self.steps])

    def senones(self, tree: Tree) -> Ints:
        """(runs,)"""
        return senones_of(tree, self.contexts())

    def frame_senones(self, tree: Tree) -> Ints:
        """(frames of the aligned utterances,)"""
        return np.repeat(self.senones(tree), self.durations)

    def speech_frames(self) -> Ints:
        """Which frames of the aligned utterances are neither silence nor garbage. Transforms are fitted to these."""
        return np.flatnonzero(np.repeat(self.phones // POSITIONS > GARBAGE, self.durations))

    def whole_phones(self) -> "Alignment":
        """The same alignment with one state a phone."""
        starts = np.flatnonzero(self.steps == 0)
        durations = np.diff(offsets_of(self.durations)[np.append(starts, len(self.steps))]).astype(np.int32)
        return Alignment(np.searchsorted(starts, self.offsets), self.phones[starts], self.steps[starts], durations)

    def with_steps(self, num_steps: int) -> "Alignment":
        """With each phone's frames shared equally among this many states, unless it has as many already."""
        if self.steps.max(initial=0) + 1 == num_steps:
            return self
        offsets, phones, _, durations = self.whole_phones()
        shares = np.diff(durations[:, None] * np.arange(num_steps + 1, dtype=np.int32) // num_steps).ravel()
        steps = np.tile(np.arange(num_steps, dtype=np.int32), len(phones))
        return Alignment(offsets * num_steps, np.repeat(phones, num_steps), steps, shares)


NO_RUNS = np.zeros((0, 3), dtype=np.int32)


def even_runs(phones: Ints, num_steps: int, num_frames: int) -> Ints:
    """The flat start: (runs, 3) that share the frames equally, or no runs if there are too few frames."""
    num_runs = len(phones) * num_steps
    if not 0 < num_runs <= num_frames:
        return NO_RUNS
    durations = np.diff(np.arange(num_runs + 1) * num_frames // num_runs)
    return np.column_stack([np.repeat(phones, num_steps), np.tile(np.arange(num_steps), len(phones)), durations])
