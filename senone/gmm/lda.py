"""Linear discriminant analysis, with senones as the classes."""

import numpy as np

from senone.arrays import Floats, Ints, sum_rows
from senone.sums import Sums


def lda_sums(spliced: Floats, senones: Ints, num_senones: int) -> Sums:
    """Statistics of (T, S) spliced frames in their (T,) senones."""
    return Sums.of(
        counts=np.bincount(senones, minlength=num_senones),
        totals=sum_rows(spliced, senones, num_senones),
        scatter=spliced.T @ spliced,
    )


def fit_lda(sums: Sums, dimension: int) -> Floats:
    """(S, dimension): the most discriminating directions first, each with unit variance within a class."""
    counts, totals = sums["counts"], sums["totals"]
    explained = totals.T @ (totals / np.maximum(counts, 1)[:, None]) / counts.sum()
    mean = totals.sum(axis=0) / counts.sum()
    within = sums["scatter"] / counts.sum() - explained + 1e-4 * np.eye(len(mean))
    whitening = np.linalg.inv(np.linalg.cholesky(within)).T
    _, directions = np.linalg.eigh(whitening.T @ (explained - np.outer(mean, mean)) @ whitening)
    return (whitening @ directions[:, ::-1][:, :dimension]).astype(np.float32)
