"""Discriminative training of Gaussians: extended Baum-Welch with I-smoothing (Povey and Woodland, 2002)."""

from collections.abc import Iterable

import numpy as np

from senone.arrays import Floats, Ints, rows_of
from senone.gmm.accumulate import Accumulator
from senone.gmm.mixtures import Gaussians, Mixtures
from senone.gmm.update import central_moments, diagonals
from senone.sequence.criteria import Criterion
from senone.sequence.lattice import StateLattice
from senone.sequence.settings import BaumWelchSettings
from senone.sums import Sums

_LEAST_WEIGHT = 1e-4  # A cell that counts for less is not worth scoring again.
_LEAST_DAMPING = 1.0
_DAMPING_GROWTH = 1.25
_WEIGHT_PRIOR_FRAMES = 10
_WEIGHT_ROUNDS = 50


def discriminative_sums(
    mixtures: Mixtures, utterances: Iterable[tuple[Floats, StateLattice]], criterion: Criterion
) -> Sums:
    """The objective, and (2, ...) statistics of the cells whose scores should rise, and of those that should fall.

    What the numerator and the denominator agree on cancels, so that it does not damp the update.
    """
    rising, falling, objective, num_frames = Accumulator(mixtures), Accumulator(mixtures), 0.0, 0
    for frames, lattice in utterances:
        moments = mixtures.moments(frames)
        verdict = criterion(lattice, rising.likelihoods(moments, lattice.rows, lattice.senones))
        for side, weights in ((rising, verdict.gradient), (falling, -verdict.gradient)):
            cells = np.flatnonzero(weights > _LEAST_WEIGHT)
            side.add(moments, lattice.rows[cells], lattice.senones[cells], weights[cells])
        objective, num_frames = objective + verdict.objective, num_frames + len(frames)
    counts, totals = np.stack([rising.counts, falling.counts]), rising.moments - falling.moments
    return Sums.of(counts=counts, moments=totals, objective=objective, frames=num_frames)


def extended_baum_welch(mixtures: Mixtures, sums: Sums, prior: Mixtures, settings: BaumWelchSettings) -> Mixtures:
    """Better mixtures for these statistics. `prior` has the maximum-likelihood estimates that training began with."""
    offsets, weights, means, _ = mixtures.gaussians
    rising, falling = sums["counts"]
    counts = rising - falling + settings.prior_frames
    moments, current = sums["moments"] + settings.prior_frames * _expected_moments(prior), _expected_moments(mixtures)

    def estimate(chosen: Ints | slice, damping: Floats) -> tuple[Floats, Floats]:
        totals = moments[chosen] + damping[:, None] * current[chosen]
        return central_moments(totals / (counts[chosen] + damping)[:, None], means.shape[1], mixtures.full)

    # The damping is at least twice what keeps the count and the covariance positive.
    half = np.maximum(settings.damping * falling / 2, np.maximum(-counts, 0) + _LEAST_DAMPING)
    doubtful = np.arange(len(counts))
    while len(doubtful):
        covariances = estimate(doubtful, half[doubtful])[1]
        doubtful = doubtful[(np.linalg.eigvalsh(covariances) if mixtures.full else covariances).min(axis=1) <= 0]
        half[doubtful] *= _DAMPING_GROWTH
    means, covariances = estimate(slice(None), 2 * half)

    variances = np.maximum(diagonals(covariances), prior.variances.min(axis=0))
    if (prior.variances == prior.variances[:, :1]).all():  # Spherical.
        variances[:] = variances.mean(axis=1, keepdims=True)
    if mixtures.full:
        covariances[:, np.arange(means.shape[1]), np.arange(means.shape[1])] = variances
    weights = _weights(offsets, weights, rising + _WEIGHT_PRIOR_FRAMES * weights, falling)
    arrays = weights, means, covariances if mixtures.full else variances
    return Mixtures(Gaussians(offsets, *(array.astype(np.float32) for array in arrays)))


def _expected_moments(mixtures: Mixtures) -> Floats:
    """(G, F) the average moments of the frames that each Gaussian would emit."""
    means, covariances = (array.astype(np.float64) for array in mixtures.gaussians[2:])
    if not mixtures.full:
        return np.hstack([means, covariances + np.square(means)])
    rows, columns = np.triu_indices(means.shape[1])
    return np.hstack([means, covariances[:, rows, columns] + means[:, rows] * means[:, columns]])


def _weights(offsets: Ints, old: Floats, rising: Floats, falling: Floats) -> Floats:
    """(G,) weights that maximise `rising * log(weight) - falling * weight / old`, summed within each senone."""
    senones, pressures, weights = rows_of(offsets), falling / old, old
    reliefs = np.maximum.reduceat(pressures, offsets[:-1])[senones] - pressures
    for _ in range(_WEIGHT_ROUNDS):
        weights = rising + reliefs * weights
        weights = weights / np.add.reduceat(weights, offsets[:-1])[senones]
    return np.maximum(weights, 1e-10)
