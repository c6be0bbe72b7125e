"""The background model: full-covariance Gaussians for all speech, which choose those that a frame is scored with."""

from collections.abc import Iterator

import numba
import numpy as np

from senone.arrays import Floats, Ints, sum_rows
from senone.gmm.mixtures import Gaussians, Mixtures
from senone.gmm.settings import GmmSettings
from senone.gmm.update import reestimate
from senone.sums import Sums

_BLOCK_FRAMES = 512
_CLUSTERING_ROUNDS = 10
_FULL = GmmSettings(covariance="full")


def cluster_gaussians(guide: Mixtures, size: int) -> Mixtures:
    """A first background model, by k-means on the means of a GMM system. Each senone counts alike."""
    _, weights, means, _ = guide.gaussians
    deviations = np.sqrt(np.average(guide.variances, axis=0, weights=weights))
    points, size = means / deviations, min(size, len(means))
    shares = weights.astype(np.float64) / weights.sum(dtype=np.float64)
    centres = points[np.random.RandomState(0).choice(len(points), size, replace=False, p=shares)]
    for _ in range(_CLUSTERING_ROUNDS):
        nearest = (points @ centres.T - np.square(centres).sum(axis=1) / 2).argmax(axis=1)
        masses = np.bincount(nearest, weights, size)[:, None]
        centres = np.where(masses > 0, sum_rows(points * weights[:, None], nearest, size) / (masses + 1e-9), centres)
    arrays = np.full(size, 1 / size), centres * deviations, np.tile(np.diag(np.square(deviations)), (size, 1, 1))
    return Mixtures(Gaussians(np.array([0, size], np.int32), *(each.astype(np.float32) for each in arrays)))


def background_sums(background: Mixtures, frames: Floats) -> Sums:
    """Each of the (T, D) frames counts for its likeliest Gaussian."""
    size = len(background.gaussians.weights)
    counts, totals = np.zeros(size), np.zeros(background.linear.coefficients.shape)
    for _, moments, densities in _densities(background, frames):
        best = densities.argmax(axis=1)
        counts += np.bincount(best, minlength=size)
        totals += sum_rows(moments, best, size)
    return Sums.of(counts=counts, moments=totals[:, : background.num_moments])


def update_background(background: Mixtures, sums: Sums) -> Mixtures:
    return reestimate(background, sums, _FULL)


def select(background: Mixtures, frames: Floats, most: int, beam: float) -> Ints:
    """(T, most) int16: each frame's likeliest Gaussians, from the best. Past the beam, a row is filled with -1."""
    selection = np.full((len(frames), most), -1, dtype=np.int16)
    for block, _, densities in _densities(background, frames):
        _keep_best(densities, densities.max(axis=1) - np.float32(beam), selection[block])
    return selection


def _densities(background: Mixtures, frames: Floats) -> Iterator[tuple[slice, Floats, Floats]]:
    """Blocks of frames, with their moments and their (frames, I) weighted log-densities."""
    _, coefficients, constants = background.linear
    for start in range(0, len(frames), _BLOCK_FRAMES):
        block = slice(start, start + _BLOCK_FRAMES)
        moments = background.moments(frames[block])
        yield block, moments, moments @ coefficients.T + constants


@numba.njit(cache=True, nogil=True)
def _keep_best(densities: Floats, floors: Floats, selection: Ints) -> None:
    most = selection.shape[1]
    for frame in range(len(densities)):
        row, kept, floor, count = densities[frame], selection[frame], floors[frame], 0
        for gaussian in range(len(row)):
            if row[gaussian] >= floor:
                place, count = min(count, most - 1), min(count + 1, most)
                while place > 0 and row[kept[place - 1]] < row[gaussian]:
                    kept[place] = kept[place - 1]
                    place -= 1
                kept[place] = gaussian
                if count == most:
                    floor = row[kept[most - 1]]
        kept[0] = max(kept[0], 0)  # Even a frame that is not a number has a Gaussian.
