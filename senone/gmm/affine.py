"""Maximum-likelihood transforms of the features (Gales, 1998): MLLT for all speakers, fMLLR for one.

Both maximise `frames * log|A| + sum over rows i of (w_i . k_i - w_i G_i w_i / 2)`, where row `w_i` of the transform is
row `i` of `A` and, for fMLLR, an offset. Each frame counts for its likeliest Gaussian, by its variances alone.
"""

from typing import NamedTuple

import numba
import numpy as np

from senone.arrays import Floats, Ints
from senone.gmm.accumulate import best_gaussians
from senone.gmm.mixtures import Mixtures
from senone.sums import Sums

_BLOCK_FRAMES = 512
_SWEEPS = 20


class AffineStats(NamedTuple):
    frames: float
    linear: Floats  # (D, E) the rows k_i; E is D, or D + 1 with an offset
    quadratic: Floats  # (D, E, E) the matrices G_i

    def plus(self, other: "AffineStats", weight: float) -> "AffineStats":
        return AffineStats(
            self.frames + weight * other.frames,
            self.linear + weight * other.linear,
            self.quadratic + weight * other.quadratic,
        )

    def objective(self, transform: Floats) -> float:
        """Of a (D, E) transform."""
        determinant = np.linalg.slogdet(transform[:, : len(transform)])[1]
        penalty = (np.matmul(self.quadratic, transform[:, :, None])[:, :, 0] * transform).sum()
        return float(self.frames * determinant + (transform * self.linear).sum() - penalty / 2)


def apply_affine(transform: Floats | None, frames: Floats) -> Floats:
    """A (D, D + 1) transform, or none, of (T, D) frames."""
    return frames if transform is None else frames @ transform[:, :-1].T + transform[:, -1]


def identity_affine(dimension: int) -> Floats:
    return np.eye(dimension, dimension + 1, dtype=np.float32)


def mllt_sums(mixtures: Mixtures, frames: Floats, senones: Ints) -> Sums:
    best = best_gaussians(mixtures, frames, senones)
    scatters = weighted_scatters(1 / mixtures.variances[best], frames - mixtures.gaussians.means[best])
    return Sums.of(frames=len(frames), scatters=scatters)


def fit_mllt(sums: Sums) -> Floats:
    """(D, D) to multiply frames by on the right, so that diagonal covariances fit them best."""
    scatters = sums["scatters"]
    return maximise(AffineStats(float(sums["frames"]), np.zeros(scatters.shape[:2]), scatters)).T


def fmllr_stats(mixtures: Mixtures, frames: Floats, gaussians: Ints) -> AffineStats:
    """Of (T, D) frames, before any transform, that the (T,) `gaussians` should have produced."""
    extended = np.column_stack([frames, np.ones(len(frames), dtype=np.float32)])
    precisions = 1 / mixtures.variances[gaussians]
    linear = (precisions * mixtures.gaussians.means[gaussians]).T @ extended
    return AffineStats(len(frames), linear.astype(np.float64), weighted_scatters(precisions, extended))


def expected_stats(adapted: Mixtures, unadapted: Mixtures) -> AffineStats:
    """One frame's worth of the average speaker, as the prior that a little speech is smoothed with.

    The two models have the same Gaussians, estimated on transformed and on untransformed frames.
    """
    weights = adapted.gaussians.weights / (len(adapted.gaussians.offsets) - 1)
    extended = np.column_stack([unadapted.gaussians.means, np.ones(len(weights), dtype=np.float32)])
    precisions = weights[:, None] / adapted.variances
    quadratic = weighted_scatters(precisions, extended)
    diagonal = np.arange(adapted.variances.shape[1])
    quadratic[:, diagonal, diagonal] += precisions.T @ unadapted.variances
    return AffineStats(1, ((precisions * adapted.gaussians.means).T @ extended).astype(np.float64), quadratic)


def maximise(stats: AffineStats) -> Floats:
    """The best (D, E) transform, row by row from the identity."""
    transform = np.eye(stats.linear.shape[0], stats.linear.shape[1])
    inverses = np.linalg.inv(stats.quadratic + 1e-6 * stats.frames * np.eye(stats.linear.shape[1]))
    _update_rows(
        transform,
        np.eye(len(transform)),
        inverses,
        np.einsum("dij,dj->di", inverses, stats.linear),
        float(stats.frames),
    )
    return transform.astype(np.float32)


def weighted_scatters(weights: Floats, vectors: Floats) -> Floats:
    """(D, E, E): for each column of the (T, D) weights, the weighted sum of the (T, E) vectors' outer products."""
    rows, columns = np.triu_indices(vectors.shape[1])
    packed = np.zeros((len(rows), weights.shape[1]))
    for start in range(0, len(vectors), _BLOCK_FRAMES):
        block = np.ascontiguousarray(vectors[start : start + _BLOCK_FRAMES].T)
        products = np.empty((len(rows), block.shape[1]), dtype=np.float32)
        _multiply_pairs(block, products)
        packed += products @ weights[start : start + _BLOCK_FRAMES]
    scatters = np.empty((weights.shape[1], vectors.shape[1], vectors.shape[1]))
    scatters[:, rows, columns] = scatters[:, columns, rows] = packed.T
    return scatters


@numba.njit(cache=True, nogil=True)
def _multiply_pairs(rows: Floats, products: Floats) -> None:
    pair = 0
    for i in range(len(rows)):
        for j in range(i, len(rows)):
            for frame in range(rows.shape[1]):
                products[pair, frame] = rows[i, frame] * rows[j, frame]
            pair += 1


@numba.njit(cache=True, nogil=True, fastmath=True)
def _update_rows(transform: Floats, cofactors: Floats, inverses: Floats, bases: Floats, frames: float) -> None:
    """`cofactors` is the transposed inverse of the transform's square part, and is kept so by rank-one updates.

    With the others fixed, the best row is `bases[i] + step * inverses[i] @ cofactors[i]`, for a step that solves
    a quadratic.
    """
    size, width = transform.shape
    direction, cofactor = np.empty(width), np.empty(size)
    for _ in range(_SWEEPS):
        for row in range(size):
            for i in range(width):
                total = 0.0
                for j in range(size):
                    total += inverses[row, i, j] * cofactors[row, j]
                direction[i] = total
            a = b = 0.0
            for i in range(size):
                cofactor[i] = cofactors[row, i]
                a += cofactor[i] * direction[i]
                b += cofactor[i] * bases[row, i]
            step = (np.sqrt(b * b + 4 * a * frames) * (1 if b >= 0 else -1) - b) / (2 * a)
            for i in range(width):
                transform[row, i] = bases[row, i] + step * direction[i]
            ratio = step * a + b
            for other in range(size):
                overlap = -1.0 if other == row else 0.0
                for i in range(size):
                    overlap += cofactors[other, i] * transform[row, i]
                for i in range(size):
                    cofactors[other, i] -= overlap / ratio * cofactor[i]
