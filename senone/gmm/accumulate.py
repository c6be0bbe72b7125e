"""The E step: Gaussian statistics of aligned frames."""

import numba
import numpy as np

from senone.arrays import Floats, Ints
from senone.gmm.mixtures import Mixtures
from senone.search.scores import LinearScores
from senone.sums import Sums

_BLOCK_FRAMES = 1024
_LEAST_POSTERIOR = 1e-3


def gaussian_sums(mixtures: Mixtures, frames: Floats, senones: Ints, observed: Floats | None = None) -> Sums:
    """Counts, moments and log-likelihood of (T, D) frames in their (T,) senones.

    With `observed`, the frames give the posteriors and `observed` the moments: the same Gaussians, on other features.
    """
    linear = mixtures.linear
    counts, totals, likelihood = np.zeros(len(linear.constants)), np.zeros(linear.coefficients.shape), 0.0
    for start in range(0, len(frames), _BLOCK_FRAMES):
        block = slice(start, start + _BLOCK_FRAMES)
        moments = mixtures.moments(frames[block])
        summed = moments if observed is None else mixtures.moments(observed[block])
        likelihood += _accumulate(
            linear, moments, senones[block], summed, counts, totals, np.empty(len(moments), np.int32)
        )
    return Sums.of(counts=counts, moments=totals[:, : mixtures.num_moments], likelihood=likelihood)


def best_gaussians(mixtures: Mixtures, frames: Floats, senones: Ints) -> Ints:
    """(T,) the likeliest Gaussian of each frame's senone."""
    best = np.empty(len(frames), dtype=np.int32)
    for start in range(0, len(frames), _BLOCK_FRAMES):
        block = slice(start, start + _BLOCK_FRAMES)
        moments = mixtures.moments(frames[block])
        _accumulate(mixtures.linear, moments, senones[block], moments, np.zeros(0), np.zeros((0, 0)), best[block])
    return best


@numba.njit(cache=True, nogil=True, fastmath=True)
def _accumulate(
    linear: LinearScores, moments: Floats, senones: Ints, summed: Floats, counts: Floats, totals: Floats, best: Ints
) -> float:
    """Add to `counts` and `totals` or, if they are empty, fill `best`. Returns the log-likelihood."""
    densities = np.empty(len(linear.constants), dtype=np.float32)
    likelihood = 0.0
    for frame in range(len(moments)):
        first, end = np.uint32(linear.offsets[senones[frame]]), np.uint32(linear.offsets[senones[frame] + 1])
        peak = _score_rows(linear, moments, frame, senones[frame], densities)
        if len(counts) == 0:
            for gaussian in range(first, end):
                if densities[gaussian] == peak:
                    best[frame] = gaussian
            continue
        total = np.float32(0)
        for gaussian in range(first, end):
            behind = densities[gaussian] - peak
            densities[gaussian] = np.exp(behind) if behind > np.log(_LEAST_POSTERIOR) else 0
            total += densities[gaussian]
        likelihood += peak + np.log(total)
        for gaussian in range(first, end):
            if densities[gaussian] > 0:
                posterior = densities[gaussian] / total
                counts[gaussian] += posterior
                for i in range(summed.shape[1]):
                    totals[gaussian, i] += posterior * summed[frame, i]
    return likelihood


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
