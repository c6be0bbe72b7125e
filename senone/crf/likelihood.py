"""The conditional log-likelihood of aligned phones, and its gradient."""

from collections.abc import Iterator
from itertools import pairwise
from typing import NamedTuple

import numba
import numpy as np

from senone.arrays import Floats, Ints, offsets_of
from senone.crf.model import FIRST, LATER, Weights, boundary_features, entry_senones, feature_totals, label_scores
from senone.hmm.alignment import Alignment
from senone.hmm.phones import POSITIONS, SILENCE
from senone.sums import Sums

_BLOCK_FRAMES = 1024  # Utterances go together until they have this many: the arrays then stay in the cache.
_FLOOR = -70.0  # No label is less likely than this against the frame's best, so a wild step cannot leave no path.


class Labelled(NamedTuple):
    """Utterances end to end, in which every phone has two frames or more."""

    frames: Floats  # (T, D)
    offsets: Ints  # (utterances + 1,)
    bases: Ints  # (T,)
    steps: Ints  # (T,) FIRST or LATER

    @classmethod
    def of(cls, frames: Floats, alignment: Alignment) -> "Labelled":
        """From the frames of the aligned utterances."""
        offsets, phones, _, durations = alignment.whole_phones()
        starts, steps = offsets_of(durations), np.full(len(frames), LATER, dtype=np.int8)
        steps[starts[:-1]] = FIRST
        return cls(frames, np.unique(starts[offsets]), np.repeat(phones // POSITIONS, durations), steps)

    def blocks(self, projection: Floats) -> Iterator["Labelled"]:
        """A few utterances at a time, with their frames multiplied by `projection`."""
        firsts = np.unique(self.offsets[:-1] // _BLOCK_FRAMES, return_index=True)[1]
        for first, end in pairwise([*firsts, len(self.offsets) - 1]):
            offsets = self.offsets[first : end + 1]
            rows = slice(offsets[0], offsets[-1])
            yield Labelled(self.frames[rows] @ projection, offsets - offsets[0], self.bases[rows], self.steps[rows])

    def changes(self, num_bases: int) -> Ints:
        """(bases, bases) how often each phone is followed by each. Before an utterance lies silence."""
        lefts = np.roll(self.bases, 1).astype(np.int64)
        lefts[self.offsets[:-1]] = SILENCE
        pairs = (lefts * num_bases + self.bases)[self.steps == FIRST]
        return np.bincount(pairs, minlength=num_bases**2).reshape(num_bases, num_bases)


def log_partition(scores: Floats, changes: Floats, offsets: Ints) -> tuple[float, Floats, Floats]:
    """The log of the sum over all paths, (T, 2, bases) posteriors, and (bases, bases) expected changes of phone.

    `scores` are the labels', and `changes` those of each pair of phones.
    """
    best = scores.max(axis=(1, 2), keepdims=True)
    potentials = np.exp(np.maximum(scores - best, _FLOOR)).astype(np.float64)
    potentials[offsets[1:] - 1, FIRST] = 0
    factors = np.exp(np.clip(changes.astype(np.float64), _FLOOR, -_FLOOR))
    posteriors, totals = np.empty_like(potentials), np.empty(len(scores))
    before, after = np.zeros((2, len(scores), len(changes)))
    _forward(potentials, np.ascontiguousarray(factors.T), offsets, posteriors, totals, before)
    _backward(potentials, factors, offsets, posteriors, totals, after, np.empty((2, len(changes))))
    return float(np.log(totals).sum() + best.sum(dtype=np.float64)), posteriors, factors * (before.T @ after)


def likelihood_sums(speech: Labelled, projection: Floats, weights: Weights, pairs: Ints) -> Sums:
    """`likelihood`, and its gradient under the names of the weights."""
    num_bases = weights.state.shape[1]
    entries, staying = entry_senones(pairs, num_bases), slice(LATER, 2 * num_bases, 2)
    gradient, changes = Weights(*(np.zeros(each.shape) for each in weights)), weights.biases[entries]
    surplus = speech.changes(num_bases).astype(np.float64)
    likelihood = float((surplus * changes).sum())
    for frames, offsets, bases, steps in speech.blocks(projection):
        boundaries, aligned = boundary_features(frames, offsets, bool(len(weights.enter))), np.arange(len(frames))
        scores = label_scores(weights, frames, boundaries, offsets)
        scores[:, LATER] += weights.biases[staying]
        log_total, posteriors, expected = log_partition(scores, changes, offsets)
        likelihood += scores[aligned, steps, bases].sum(dtype=np.float64) - log_total
        posteriors[aligned, steps, bases] -= 1
        shares = posteriors.astype(frames.dtype)
        for total, own in zip(gradient, feature_totals(shares, frames, boundaries, offsets), strict=False):
            total -= own
        gradient.biases[staying] -= posteriors[:, LATER].sum(axis=0)
        surplus -= expected
    gradient.biases[:] += np.bincount(entries.ravel(), surplus.ravel(), len(weights.biases))
    return Sums.of(likelihood=likelihood, **gradient._asdict())


@numba.njit(cache=True, nogil=True, fastmath=True, error_model="numpy")
def _forward(potentials: Floats, into: Floats, offsets: Ints, alphas: Floats, totals: Floats, before: Floats) -> None:
    """Each frame's alphas are divided by their total. `before` gets those of the phones that may end before it."""
    num_bases = len(into)
    for utterance in range(len(offsets) - 1):
        start, end = offsets[utterance], offsets[utterance + 1]
        before[start, SILENCE] = 1.0
        for frame in range(start, end):
            total = 0.0
            for base in range(num_bases):
                entering = staying = 0.0
                for left in range(num_bases):
                    entering += into[base, left] * before[frame, left]
                if frame > start:
                    staying = alphas[frame - 1, FIRST, base] + alphas[frame - 1, LATER, base]
                alphas[frame, FIRST, base] = entering * potentials[frame, FIRST, base]
                alphas[frame, LATER, base] = staying * potentials[frame, LATER, base]
                total += alphas[frame, FIRST, base] + alphas[frame, LATER, base]
            totals[frame] = total
            for base in range(num_bases):
                alphas[frame, FIRST, base] /= total
                alphas[frame, LATER, base] /= total
                if frame + 1 < end:
                    before[frame + 1, base] = alphas[frame, LATER, base]


@numba.njit(cache=True, nogil=True, fastmath=True, error_model="numpy")
def _backward(
    potentials: Floats, out_of: Floats, offsets: Ints, alphas: Floats, totals: Floats, after: Floats, betas: Floats
) -> None:
    """Turns the alphas into posteriors. `after` gets the weight of all that follows from entering each phone."""
    num_bases = len(out_of)
    for utterance in range(len(offsets) - 1):
        for base in range(num_bases):
            betas[FIRST, base] = betas[LATER, base] = 1.0
        for frame in range(offsets[utterance + 1] - 1, offsets[utterance] - 1, -1):
            scale = 1 / totals[frame]
            for base in range(num_bases):
                alphas[frame, FIRST, base] *= betas[FIRST, base]
                alphas[frame, LATER, base] *= betas[LATER, base]
                after[frame, base] = betas[FIRST, base] * potentials[frame, FIRST, base] * scale
                betas[FIRST, base] = betas[LATER, base] * potentials[frame, LATER, base] * scale
            for base in range(num_bases):
                leaving = 0.0
                for right in range(num_bases):
                    leaving += out_of[base, right] * after[frame, right]
                betas[LATER, base] = betas[FIRST, base] + leaving
