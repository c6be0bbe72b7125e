"""The E step: Gaussian statistics of aligned frames."""

import numba
import numpy as np

from senone.arrays import Floats, Ints
from senone.gmm.mixtures import Mixtures
from senone.hmm.scores import LinearScores
from senone.sums import Sums

_BLOCK_FRAMES = 1024
_LEAST_POSTERIOR = 1e-3
_NO_INTS = np.zeros(0, dtype=np.int32)


class Accumulator:
    """Counts and moments of each Gaussian. A pair is a row of some frames' moments, and a senone."""

    def __init__(self, mixtures: Mixtures) -> None:
        self._linear = mixtures.linear
        self.counts, self._totals = np.zeros(len(self._linear.constants)), np.zeros(self._linear.coefficients.shape)
        self.moments = self._totals[:, : mixtures.num_moments]

    def add(self, moments: Floats, rows: Ints, senones: Ints, weights: Floats, summed: Floats | None = None) -> Floats:
        """Share each pair's weight among its Gaussians, and return the (pairs,) log-likelihoods."""
        pairs, likelihoods = (rows, senones, weights.astype(np.float32)), np.empty(len(rows))
        summed = moments if summed is None else summed
        _accumulate(self._linear, moments, pairs, summed, self.counts, self._totals, likelihoods, _NO_INTS)
        return likelihoods

    def likelihoods(self, moments: Floats, rows: Ints, senones: Ints) -> Floats:
        """Adds nothing."""
        return self.add(moments, rows, senones, np.zeros(len(rows)))


def gaussian_sums(mixtures: Mixtures, frames: Floats, senones: Ints, observed: Floats | None = None) -> Sums:
    """Counts, moments and log-likelihood of (T, D) frames in their (T,) senones.

    With `observed`, the frames give the posteriors and `observed` the moments: the same Gaussians, on other features.
    """
    sums, likelihood = Accumulator(mixtures), 0.0
    for start in range(0, len(frames), _BLOCK_FRAMES):
        block = slice(start, start + _BLOCK_FRAMES)
        moments = mixtures.moments(frames[block])
        summed = None if observed is None else mixtures.moments(observed[block])
        likelihood += sums.add(moments, *_each_frame(senones[block]), summed).sum()
    return Sums.of(counts=sums.counts, moments=sums.moments, likelihood=likelihood)


def best_gaussians(mixtures: Mixtures, frames: Floats, senones: Ints) -> Ints:
    """(T,) the likeliest Gaussian of each frame's senone."""
    best = np.empty(len(frames), dtype=np.int32)
    for start in range(0, len(frames), _BLOCK_FRAMES):
        block = slice(start, start + _BLOCK_FRAMES)
        moments, pairs, unused = mixtures.moments(frames[block]), _each_frame(senones[block]), np.zeros(0)
        _accumulate(mixtures.linear, moments, pairs, moments, unused, np.zeros((0, 0)), unused, best[block])
    return best


def _each_frame(senones: Ints) -> tuple[Ints, Ints, Floats]:
    return np.arange(len(senones), dtype=np.int32), senones, np.ones(len(senones), dtype=np.float32)


@numba.njit(cache=True, nogil=True, fastmath=True)
def _accumulate(
    linear: LinearScores,
    moments: Floats,
    pairs: tuple[Ints, Ints, Floats],
    summed: Floats,
    counts: Floats,
    totals: Floats,
    likelihoods: Floats,
    best: Ints,
) -> None:
    """Add to `counts` and `totals` and fill `likelihoods` or, if those are empty, fill `best`."""
    densities = np.empty(len(linear.constants), dtype=np.float32)
    rows, senones, weights = pairs
    for pair in range(len(rows)):
        frame, senone = np.uint32(rows[pair]), senones[pair]
        first, end = np.uint32(linear.offsets[senone]), np.uint32(linear.offsets[senone + 1])
        peak = _score_rows(linear, moments, frame, senone, densities)  # type: ignore[arg-type]
        if len(counts) == 0:
            for gaussian in range(first, end):
                if densities[gaussian] == peak:
                    best[pair] = gaussian
            continue
        total = np.float32(0)
        for gaussian in range(first, end):
            behind = densities[gaussian] - peak
            densities[gaussian] = np.exp(behind) if behind > np.log(_LEAST_POSTERIOR) else 0
            total += densities[gaussian]
        likelihoods[pair] = peak + np.log(total)
        if weights[pair] == 0:
            continue
        total /= weights[pair]
        for gaussian in range(first, end):
            if densities[gaussian] > 0:
                posterior = densities[gaussian] / total
                counts[gaussian] += posterior
                for i in range(summed.shape[1]):
                    totals[gaussian, i] += posterior * summed[frame, i]


@numba.njit(cache=True, nogil=True, inline="always")
def _score_rows(scorer: LinearScores, inputs: Floats, frame: int, senone: int, products: Floats) -> float:
    """Put each of the senone's dot products with one frame into (rows,) `products`, and return the largest.

    Rows go four at a time, to share the loads and overlap the sums.
    """
    coefficients, constants, last = scorer.coefficients, scorer.constants, scorer.offsets[senone + 1] - 1
    best = np.float32(-1e30)
    for row in range(scorer.offsets[senone], last + 1, 4):
        row0, row1 = np.uint32(row), np.uint32(min(row + 1, last))
        row2, row3 = np.uint32(min(row + 2, last)), np.uint32(min(row + 3, last))
        sum0, sum1, sum2, sum3 = constants[row0], constants[row1], constants[row2], constants[row3]
        for i in range(inputs.shape[1]):
            value = inputs[np.uint32(frame), i]
            sum0 += coefficients[row0, i] * value
            sum1 += coefficients[row1, i] * value
            sum2 += coefficients[row2, i] * value
            sum3 += coefficients[row3, i] * value
        products[row0], products[row1], products[row2], products[row3] = sum0, sum1, sum2, sum3
        best = max(best, sum0, sum1, sum2, sum3)
    return best  # type: ignore[return-value]
