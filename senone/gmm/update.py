"""The M step, and growing the mixtures."""

import numpy as np

from senone.arrays import Bools, Floats, Ints, offsets_of, rows_of, sum_rows
from senone.gmm.mixtures import Gaussians, Mixtures
from senone.gmm.settings import GmmSettings
from senone.sums import Sums

_LEAST_FRAMES = 4  # A Gaussian with fewer is dropped, unless it is its senone's best.
_SHARE_POWER = 0.25  # Senones get Gaussians in proportion to this power of their frames.
_SILENCE_SHARES = 3  # A few senones stand for every room, breath and click.
_SPLIT_DEVIATIONS = 0.2
_FULL_PRIOR_FRAMES_PER_DIMENSION = 2  # Correlations need far more frames than variances do.


def reestimate(mixtures: Mixtures, sums: Sums, settings: GmmSettings, keep_all: bool = False) -> Mixtures:
    """The maximum-likelihood mixtures for these statistics, with smoothed and floored variances."""
    offsets, dimension = mixtures.gaussians.offsets, mixtures.gaussians.means.shape[1]
    counts, moments, senones = sums["counts"], sums["moments"], rows_of(offsets)
    overall = moments.sum(axis=0) / counts.sum()
    kept = (counts >= _LEAST_FRAMES) | (_ranks(counts, offsets) == 0) | keep_all
    counts, moments, senones = counts[kept], moments[kept], senones[kept]
    # A senone with next to no frames models all of speech, so that it can still be aligned and recognised.
    borrowed = np.maximum(_LEAST_FRAMES - counts, 0)
    starved = np.flatnonzero(borrowed)
    moments[starved] += borrowed[starved, None] * overall
    counts = counts + borrowed
    means, covariances = central_moments((moments / counts[:, None]), dimension, mixtures.full)
    variances = diagonals(covariances)

    senone_counts = np.bincount(senones, counts)
    pooled = sum_rows(variances * counts[:, None], senones, len(senone_counts)) / senone_counts[:, None]
    trust = (counts / (counts + settings.variance_prior_frames))[:, None]
    floor = settings.variance_floor * diagonals(central_moments(overall[None], dimension, mixtures.full)[1]) + 1e-8
    smoothed = np.maximum(trust * variances + (1 - trust) * pooled[senones], floor)
    if settings.covariance == "spherical":
        smoothed[:] = smoothed.mean(axis=1, keepdims=True)
    if mixtures.full:
        deviations = np.sqrt(smoothed / np.maximum(variances, floor))
        shrink = counts / (counts + _FULL_PRIOR_FRAMES_PER_DIMENSION * dimension)
        covariances *= shrink[:, None, None] * deviations[:, :, None] * deviations[:, None, :]
        covariances[:, np.arange(dimension), np.arange(dimension)] = smoothed
    arrays = (counts / senone_counts[senones], means, covariances if mixtures.full else smoothed)
    return Mixtures(
        Gaussians(offsets_of(np.bincount(senones)).astype(np.int32), *(a.astype(np.float32) for a in arrays))
    )


def split(
    mixtures: Mixtures, senone_frames: Floats, silence: Ints, target: int, min_frames: float, seed: int
) -> Mixtures:
    """Split each senone's heaviest Gaussians, once each at most, toward `target` Gaussians in all.

    `silence` lists the senones of silence.
    """
    offsets, weights, means, covariances = mixtures.gaussians
    senones, splitting = rows_of(offsets), choose_splits(offsets, weights, senone_frames, silence, target, min_frames)
    parents = np.repeat(np.arange(len(weights)), 1 + splitting)
    firsts = offsets_of(1 + splitting)[:-1][splitting]
    directions = np.random.RandomState(seed).randint(0, 2, (len(firsts), means.shape[1])) * 2 - 1
    shifts = _SPLIT_DEVIATIONS * np.sqrt(mixtures.variances[splitting]) * directions
    means = means[parents]
    means[firsts] += shifts
    means[firsts + 1] -= shifts
    weights = np.where(splitting, weights / 2, weights)[parents]
    return Mixtures(
        Gaussians(offsets_of(np.bincount(senones[parents])).astype(np.int32), weights, means, covariances[parents])
    )


def choose_splits(
    offsets: Ints, weights: Floats, senone_frames: Floats, silence: Ints, target: int, min_frames: float
) -> Bools:
    """(G,) which components of the senones' mixtures `split` would split."""
    lacking = _allot(senone_frames, silence, target, min_frames) - np.diff(offsets)
    return _ranks(weights, offsets) < lacking[rows_of(offsets)]


def transform_gaussians(mixtures: Mixtures, matrix: Floats) -> Mixtures:
    """For frames that become `frames @ matrix`. The variances are stale until the next update."""
    return Mixtures(mixtures.gaussians._replace(means=(mixtures.gaussians.means @ matrix).astype(np.float32)))


def _allot(frames: Floats, silence: Ints, target: int, min_frames: float) -> Ints:
    """(senones,) how many Gaussians each should have."""
    shares, most = frames**_SHARE_POWER, np.maximum(frames // min_frames, 1)
    shares[silence] *= _SILENCE_SHARES
    low, high = 0.0, float(target)
    for _ in range(40):
        scale = (low + high) / 2
        low, high = (scale, high) if np.clip(np.rint(shares * scale), 1, most).sum() <= target else (low, scale)
    return np.clip(np.rint(shares * low), 1, most).astype(np.int64)


def _ranks(values: Floats, offsets: Ints) -> Ints:
    """(G,) each Gaussian's place in its senone, from the largest value."""
    senones = rows_of(offsets)
    ranks = np.empty(len(values), dtype=np.int64)
    ranks[np.lexsort((-values, senones))] = np.arange(len(values)) - offsets[senones]
    return ranks


def central_moments(moments: Floats, dimension: int, full: bool) -> tuple[Floats, Floats]:
    """Means and covariances from (G, F) average moments."""
    means, second = moments[:, :dimension], moments[:, dimension:]
    if not full:
        return means, second - np.square(means)
    rows, columns = np.triu_indices(dimension)
    products = np.empty((len(means), dimension, dimension))
    products[:, rows, columns] = products[:, columns, rows] = second
    return means, products - means[:, :, None] * means[:, None, :]


def diagonals(covariances: Floats) -> Floats:
    return np.diagonal(covariances, axis1=1, axis2=2).copy() if covariances.ndim == 3 else covariances
