"""The shared part: where it starts, and its M step.

A Gaussian has a few thousand frames for as many parameters, so each estimate is pulled toward a prior: the average of
the Gaussians or, where the shared part is borrowed, that part as it came.
"""

from typing import NamedTuple

import numpy as np

from senone.arrays import Floats, rows_of, sum_rows
from senone.gmm.affine import weighted_scatters
from senone.gmm.mixtures import Mixtures
from senone.sgmm.model import Shared, Subspace, Substates, log_weights, weights_from
from senone.sums import Sums

_WEIGHT_STEPS = 3
_HALVINGS = 8


class Priors(NamedTuple):
    """What each is worth, in frames."""

    offsets: float
    means: float
    weights: float
    covariances: float


OWN = Priors(offsets=1, means=800, weights=0.3, covariances=1500)
BORROWED = Priors(offsets=50, means=1500, weights=100, covariances=1500)


def first_subspace(background: Mixtures, guide: Mixtures, phonetic: int, speaker: int) -> tuple[Shared, Substates]:
    """Every senone is the background model, and its vector the principal components of its mean in the `guide`."""
    _, weights, means, covariances = background.gaussians
    size, dimension = means.shape
    shared = Shared(
        np.dstack([means, np.zeros((size, dimension, phonetic + speaker), np.float32)]),
        np.column_stack([np.log(weights), np.zeros((size, phonetic), np.float32)]),
        covariances,
    )
    offsets, shares, centres, _ = guide.gaussians
    centres = sum_rows(shares[:, None] * centres, rows_of(offsets), len(offsets) - 1)
    whitening = np.linalg.inv(np.linalg.cholesky(np.tensordot(weights, covariances, 1)))
    centres = (centres - weights @ means) @ whitening.T
    components = centres @ np.linalg.eigh(centres.T @ centres)[1][:, ::-1][:, :phonetic]
    spare = np.random.RandomState(0).randn(len(centres), phonetic - components.shape[1])
    return shared, Substates.single(np.hstack([components, spare * components[:, -1].std()]))


def update_shared(subspace: Subspace, sums: Sums, borrowed: Shared | None, priors: Priors) -> Shared:
    """From `shared_sums`. The means are a regression of the frames on 1, the substate's vector and the speaker's."""
    old, vectors, counts = subspace.shared, subspace.substates.vectors, sums["counts"].astype(np.float32)
    squares, products, regressors = _moments(subspace, sums["scatters"], weighted_scatters(counts, vectors))
    frames, overall = regressors[:, 0, 0], regressors.sum(axis=0) / regressors[:, 0, 0].sum()
    # A prior's frames are spread as those of all the Gaussians are, so the scale of the vectors does not matter.
    spread = overall - np.outer(overall[0], overall[0]) + 1e-3 * np.eye(len(overall))
    if borrowed:
        expected = borrowed.means
    else:
        expected = old.means.copy()
        expected[:, :, 1:] = _pooled_slopes(products, regressors)
    precision = _precision(spread, priors.offsets, priors.means)
    transposed = np.linalg.solve(regressors + precision, (products + expected @ precision).transpose(0, 2, 1))
    means, explained = transposed.transpose(0, 2, 1), products @ transposed
    residuals = squares - explained - explained.transpose(0, 2, 1) + means @ regressors @ transposed

    pooled = residuals.sum(axis=0) / frames.sum()
    pooled += 1e-3 * np.diag(pooled).mean() * np.eye(len(pooled))
    covariances = residuals + priors.covariances * (borrowed.covariances if borrowed else pooled)
    covariances /= (frames + priors.covariances)[:, None, None]

    width = old.weights.shape[1]
    flat = np.column_stack([old.weights[:, 0], np.zeros_like(old.weights[:, 1:])])
    precision = _precision(spread[:width, :width], min(priors.offsets, priors.weights), priors.weights)
    weights = _update_weights(old.weights, vectors, counts, borrowed.weights if borrowed else flat, precision)
    return Shared(*(np.ascontiguousarray(each, np.float32) for each in (means, weights, covariances)))


def _moments(subspace: Subspace, scatters: Floats, vector_scatters: Floats) -> tuple[Floats, Floats, Floats]:
    """Each Gaussian's scatter of the frames, of the frames with the regressors, and of the regressors."""
    dimension, width = subspace.dimension, scatters.shape[1]
    whole = np.block([[scatters], [scatters[:, :, width:].transpose(0, 2, 1), vector_scatters]])
    order = np.r_[:dimension, width - 1 : whole.shape[1], dimension : width - 1]
    whole = (whole + whole.transpose(0, 2, 1))[:, order[:, None], order] / 2
    return whole[:, :dimension, :dimension], whole[:, :dimension, dimension:], whole[:, dimension:, dimension:]


def _pooled_slopes(products: Floats, regressors: Floats) -> Floats:
    """(D, S + P): one regression for all the Gaussians, each about its own average."""
    averages = regressors[:, 0, 1:] / (regressors[:, 0, :1] + 1e-6)
    covariance = regressors[:, 1:, 1:].sum(axis=0) - regressors[:, 0, 1:].T @ averages
    covariance += 1e-4 * regressors[:, 0, 0].sum() * np.eye(len(covariance))
    return np.linalg.solve(covariance, (products[:, :, 1:].sum(axis=0) - products[:, :, 0].T @ averages).T).T


def _precision(spread: Floats, offset_frames: float, slope_frames: float) -> Floats:
    precision = slope_frames * spread
    precision[0, 0] = offset_frames
    return precision


def _update_weights(weights: Floats, vectors: Floats, counts: Floats, expected: Floats, precision: Floats) -> Floats:
    """Newton's method for each Gaussian apart, with the paper's safe curvature. A step that does harm is halved."""
    extended = np.column_stack([np.ones(len(vectors), np.float32), vectors])
    frames, logs = counts.sum(axis=1, keepdims=True), log_weights(weights, vectors)

    def objective(tried: Floats, tried_logs: Floats) -> float:
        penalty = ((tried - expected) @ precision * (tried - expected)).sum() / 2
        return float((counts * tried_logs).sum(axis=1).sum(dtype=np.float64) - penalty)

    best = objective(weights, logs)
    for _ in range(_WEIGHT_STEPS):
        predicted = frames * weights_from(logs)
        gradients = (counts - predicted).T @ extended - (weights - expected) @ precision
        curvatures = weighted_scatters(np.maximum(counts, predicted), extended) + precision
        steps = np.linalg.solve(curvatures, gradients[:, :, None])[:, :, 0]
        for halvings in range(_HALVINGS):
            tried = (weights + 0.5**halvings * steps).astype(np.float32)
            tried_logs = log_weights(tried, vectors)
            if (reached := objective(tried, tried_logs)) >= best:
                weights, logs, best = tried, tried_logs, reached
                break
    return weights
