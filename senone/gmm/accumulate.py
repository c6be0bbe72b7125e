"""The E step: Gaussian statistics of aligned frames."""

import numba
import numpy as np

from senone.arrays import Floats, Ints
from senone.gmm.mixtures import Mixtures
from senone.search.scores import LinearScores, score_rows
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
        peak = score_rows(linear, moments, frame, senones[frame], densities)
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
