"""Moving trained Gaussians toward new speech: MLLR (Leggetter and Woodland, 1995), then MAP (Gauvain and Lee, 1994)."""

import numpy as np

from senone.arrays import Ints, rows_of
from senone.gmm.mixtures import Gaussians, Mixtures
from senone.sums import Sums

_MLLR_PRIOR_FRAMES = 1000  # Of the model's own speech, which hold the transform to the identity.
# In units of the means' prior. Weights and variances need more frames than means do before they can be believed.
_WEIGHT_PRIOR, _VARIANCE_PRIOR = 5, 5


def move_means(mixtures: Mixtures, sums: Sums, fixed: Ints) -> Mixtures:
    """The mixtures under the one affine map of their means that fits `gaussian_sums` best.

    The `fixed` senones neither count nor move. Full covariances count by their diagonals.
    """
    offsets, weights, means, _ = mixtures.gaussians
    moving, dimension = ~np.isin(rows_of(offsets), fixed), means.shape[1]
    old, precisions = means[moving].astype(np.float64), 1 / mixtures.variances[moving]
    imagined = _MLLR_PRIOR_FRAMES * weights[moving] / weights[moving].sum()
    counts = sums["counts"][moving] + imagined
    offsets_seen = sums["moments"][moving, :dimension] - sums["counts"][moving, None] * old
    extended = np.column_stack([old, np.ones(len(old))])
    moved = means.copy()
    for row in range(dimension):
        scaled = extended.T * precisions[:, row]
        change = np.linalg.lstsq((scaled * counts) @ extended, scaled @ offsets_seen[:, row], rcond=None)[0]
        moved[moving, row] += extended @ change
    return Mixtures(mixtures.gaussians._replace(means=moved))


def map_estimate(prior: Mixtures, sums: Sums, prior_frames: float) -> Mixtures:
    """Each Gaussian between its `prior` and what `gaussian_sums` say. One with no frames stays as it is."""
    offsets, weights, old_means, old_covariances = prior.gaussians
    dimension, senones = old_means.shape[1], rows_of(offsets)
    counts, (firsts, seconds) = sums["counts"][:, None], np.hsplit(sums["moments"], [dimension])
    means = (firsts + prior_frames * old_means) / (counts + prior_frames)

    rows, columns = np.triu_indices(dimension) if prior.full else np.diag_indices(dimension)
    crossed = firsts[:, rows] * means[:, columns] + means[:, rows] * firsts[:, columns]
    scatter = seconds - crossed + counts * means[:, rows] * means[:, columns]
    old = old_covariances[:, rows, columns] if prior.full else old_covariances
    trust = _VARIANCE_PRIOR * prior_frames
    covariances = (scatter + trust * old) / (counts + trust)
    if prior.full:
        upper, covariances = covariances, np.empty(old_covariances.shape)
        covariances[:, rows, columns] = covariances[:, columns, rows] = upper
    elif (old_covariances == old_covariances[:, :1]).all():
        covariances[:] = covariances.mean(axis=1, keepdims=True)  # Spherical ones stay so.

    shares = counts[:, 0] + _WEIGHT_PRIOR * prior_frames * weights
    shares /= np.bincount(senones, shares)[senones]
    return Mixtures(Gaussians(offsets, *(each.astype(np.float32) for each in (shares, means, covariances))))
