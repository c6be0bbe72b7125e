"""The total-variability model and its EM.

A stretch of speech has an i-vector w, a priori standard normal, that moves Gaussian g to `means[g] + loadings[g] @ w`.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from senone.arrays import Floats
from senone.gmm.mixtures import Gaussians
from senone.ivector.background import Statistics
from senone.sums import Sums

_INITIAL_DEVIATIONS = 0.1
_RIDGE = 1e-3  # Keeps a Gaussian that nothing visits where it is.


@dataclass(frozen=True)
class Subspace:
    means: Floats  # (G, D) float32
    variances: Floats  # (G, D) float32
    loadings: Floats  # (G, D, R) float32

    @classmethod
    def initial(cls, background: Gaussians, dimension: int) -> "Subspace":
        _, _, means, variances = background
        directions = np.random.RandomState(0).standard_normal((*means.shape, dimension))
        loadings = _INITIAL_DEVIATIONS * np.sqrt(variances)[:, :, None] * directions
        return cls(means, variances, loadings.astype(np.float32))

    def evidence(self, heard: Statistics) -> Floats:
        """(stretches, R) the linear term of each log-posterior. Like the counts, it adds up over speech."""
        weights, offsets, _ = self._terms
        return heard.totals.reshape(-1, len(weights)) @ weights - heard.counts @ offsets

    def precisions(self, counts: Floats) -> Floats:
        """(stretches, G) to the (stretches, R, R) float64 precisions of the posteriors."""
        size = self.loadings.shape[2]
        return (counts.astype(np.float32) @ self._terms[2]).reshape(-1, size, size) + np.eye(size)

    def posterior_means(self, counts: Floats, evidence: Floats, ceiling: float = np.inf) -> Floats:
        """(stretches, R). The statistics of a stretch that counts for more than `ceiling` are scaled down to it."""
        shrink = 1 / np.maximum(counts.sum(axis=1, keepdims=True) / ceiling, 1)
        return np.linalg.solve(self.precisions(counts * shrink), (evidence * shrink)[:, :, None])[:, :, 0]

    @cached_property
    def _terms(self) -> tuple[Floats, Floats, Floats]:
        """What a unit of total adds to the evidence, and a unit of count takes from it and adds to the precision."""
        weights = self.loadings / self.variances[:, :, None]
        offsets, products = np.einsum("gd,gdr->gr", self.means, weights), weights.transpose(0, 2, 1) @ self.loadings
        return weights.reshape(self.means.size, -1), offsets, products.reshape(len(products), -1)


def subspace_sums(subspace: Subspace, heard: Statistics) -> Sums:
    """The E step. The log-likelihood leaves out the terms that depend on neither means nor loadings."""
    means, size = subspace.means.astype(np.float64), subspace.loadings.shape[2] + 1
    precisions, evidence = subspace.precisions(heard.counts), subspace.evidence(heard)
    covariances = np.linalg.inv(precisions)
    # Each i-vector ends in a 1 here, whose loadings are the change in the means.
    vectors = np.column_stack([np.einsum("sij,sj->si", covariances, evidence), np.ones(len(evidence))])
    squares = vectors[:, :, None] * vectors[:, None, :]
    squares[:, :-1, :-1] += covariances
    counts, totals = heard.counts.sum(axis=0, dtype=np.float64), heard.totals.sum(axis=0, dtype=np.float64)
    unmoved = np.sum((totals - 0.5 * counts[:, None] * means) * means / subspace.variances)
    cross = heard.totals.reshape(-1, means.size).T @ vectors.astype(np.float32)
    return Sums.of(
        stretches=len(vectors),
        counts=counts,
        likelihood=unmoved + 0.5 * (np.sum(vectors[:, :-1] * evidence) - np.linalg.slogdet(precisions)[1].sum()),
        squares=squares.sum(axis=0),
        weighted_squares=(heard.counts.T @ squares.reshape(-1, size * size)).reshape(-1, size, size),
        cross=cross.reshape(*means.shape, size) - means[:, :, None] * (heard.counts.T @ vectors)[:, None, :],
    )


def update_subspace(subspace: Subspace, sums: Sums) -> Subspace:
    """The M step, then the minimum-divergence step: the prior that fits the posteriors best is made the standard one.

    The directions come out uncorrelated, with the one that moves the Gaussians most in front.
    """
    squares = sums["squares"] / sums["stretches"]
    ridge = _RIDGE * np.eye(len(squares))
    solved = np.linalg.solve(sums["weighted_squares"] + ridge, sums["cross"].transpose(0, 2, 1)).transpose(0, 2, 1)
    means, centre = subspace.means + solved @ squares[-1], squares[-1, :-1]
    spread, axes = np.linalg.eigh(squares[:-1, :-1] - np.outer(centre, centre))
    loadings = solved[:, :, :-1] @ (axes * np.sqrt(np.maximum(spread, 0)))
    moves = (loadings * np.sqrt(sums["counts"][:, None] / subspace.variances)[:, :, None]).reshape(means.size, -1)
    loadings = loadings @ np.linalg.eigh(moves.T @ moves)[1][:, ::-1]
    return Subspace(means.astype(np.float32), subspace.variances, loadings.astype(np.float32, order="C"))
