"""Choosing among the detectors' columns, and their principal components."""

import numpy as np

from senone.arrays import Floats, Ints
from senone.attributes.settings import Inputs
from senone.sums import Sums

_LEAST_VARIANCE = 1e-7  # Of the largest. A direction with less holds only rounding errors.


def chosen_columns(offsets: Ints, inputs: Inputs) -> slice:
    """`offsets` are the columns of each softmax, of which that of the phones is the first."""
    return slice(offsets[1] if inputs == "phonological" else 0, offsets[1 if inputs == "phones" else -1])


def moment_sums(frames: Floats) -> Sums:
    """Of (T, D) frames."""
    wide = frames.astype(np.float64)
    return Sums.of(count=len(wide), total=wide.sum(axis=0), scatter=wide.T @ wide)


def principal_components(sums: Sums, columns: slice, most: int | None) -> Floats:
    """(D, components) gives uncorrelated columns of unit variance, the strongest first. It reads only `columns`."""
    mean = sums["total"] / sums["count"]
    covariance = sums["scatter"] / sums["count"] - np.outer(mean, mean)
    variances, directions = np.linalg.eigh(covariance[columns, columns])
    kept = np.flatnonzero(variances > _LEAST_VARIANCE * variances[-1])[::-1][:most]
    return np.eye(len(mean))[:, columns] @ (directions[:, kept] / np.sqrt(variances[kept]))
