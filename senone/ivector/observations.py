"""What the background model sees: the principal components of each three raw frames, less the speaker's mean.

A network's input has lost its mean already, so an i-vector is to describe what is left, whatever the gain.
"""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from senone.arrays import Floats
from senone.sums import Sums

STACKED_FRAMES = 3
_COMPONENTS = 40
_PRIOR_OBSERVATIONS = 30  # Of the training mean, in a speaker's.


class Basis(NamedTuple):
    mean: Floats  # (3 * raw dimension,) float32
    projection: Floats  # (3 * raw dimension, D) float32, to unit variance within a speaker


def basis_sums(speakers: Iterable[Floats], raw_dimension: int) -> Sums:
    """Statistics of speakers, each (frames, raw dimension)."""
    width = STACKED_FRAMES * raw_dimension
    heard, count, total, scatter = 0, 0, np.zeros(width), np.zeros((width, width))
    for stacks in filter(len, map(_stacked, speakers)):
        mean = stacks.mean(axis=0, dtype=np.float64)
        deviations = stacks - mean.astype(np.float32)
        heard, count = heard + 1, count + len(stacks)
        total += len(stacks) * mean
        scatter += deviations.T @ deviations
    return Sums.of(speakers=heard, count=count, total=total, scatter=scatter)


def fit_basis(sums: Sums) -> Basis:
    covariance = sums["scatter"] / sums["count"]
    scales = (np.diag(covariance) + 1e-6) ** -0.5
    variances, directions = np.linalg.eigh(scales[:, None] * covariance * scales)
    projection = (scales[:, None] * directions / np.sqrt(variances + 1e-4))[:, ::-1][:, :_COMPONENTS]
    return Basis((sums["total"] / sums["count"]).astype(np.float32), projection.astype(np.float32, order="C"))


def project(basis: Basis, raw: Floats) -> Floats:
    """(frames, raw dimension) to (frames // 3, D), with the speaker's mean still in them."""
    return (_stacked(raw) - basis.mean) @ basis.projection


def less_mean(projected: Floats, total: Floats, count: int | np.ndarray) -> Floats:
    """Observations, given the `total` of `count` projected ones: the same for all rows, or one for each."""
    return (projected - total / (count + _PRIOR_OBSERVATIONS)).astype(np.float32)


def observe(basis: Basis, raw: Floats) -> Floats:
    """All of a speaker's (frames, raw dimension) to (frames // 3, D)."""
    projected = project(basis, raw)
    return less_mean(projected, projected.sum(axis=0, dtype=np.float64), len(projected))


def _stacked(raw: Floats) -> Floats:
    count = len(raw) // STACKED_FRAMES
    return raw[: count * STACKED_FRAMES].reshape(count, STACKED_FRAMES * raw.shape[1])
