"""The parameters of an SGMM, and the terms of its likelihood.

There are I Gaussians in D dimensions, and M substates. For a speaker with the vector `s`, of length P, a substate with
the vector `v`, of length S, is a mixture of all the Gaussians. Gaussian `i` has the mean `means[i] @ [1, v, s]`, a
weight in proportion to `exp(weights[i] @ [1, v])`, and a covariance that all substates share. So its weighted
log-density at a frame is `base + direction @ v + normaliser`. The first two depend on the frame and the Gaussian alone,
and the last on the Gaussian and the substate alone.

An input is a frame, then its speaker's vector, then 1. A pair is an input with one of its selected Gaussians.
"""

from functools import cached_property
from typing import NamedTuple

import numba
import numpy as np

from senone.arrays import Floats, Ints, offsets_of, rows_of

_BLOCK_SUBSTATES = 512


class Shared(NamedTuple):
    """What all senones have in common. It knows no phones, so it can serve another language."""

    means: Floats  # (I, D, 1 + S + P) float32
    weights: Floats  # (I, 1 + S) float32
    covariances: Floats  # (I, D, D) float32

    @property
    def phonetic_dimension(self) -> int:
        return self.weights.shape[1] - 1

    @property
    def speaker_dimension(self) -> int:
        return self.means.shape[2] - self.weights.shape[1]


class Substates(NamedTuple):
    offsets: Ints  # (senones + 1,) int32: each senone's substates
    weights: Floats  # (M,) float32, summing to one within a senone
    vectors: Floats  # (M, S) float32

    @classmethod
    def single(cls, vectors: Floats) -> "Substates":
        """One for each senone."""
        offsets = np.arange(len(vectors) + 1, dtype=np.int32)
        return cls(offsets, np.ones(len(vectors), np.float32), np.ascontiguousarray(vectors, np.float32))


class Pairs(NamedTuple):
    offsets: Ints  # (T + 1,) each input's pairs
    inputs: Ints  # (pairs,) int32
    gaussians: Ints  # (pairs,) int16
    bases: Floats  # (pairs,) float32
    directions: Floats  # (pairs, S) float32


class Subspace:
    """The parameters, and what is worked out from them once."""

    def __init__(self, shared: Shared, substates: Substates) -> None:
        self.shared, self.substates = shared, substates
        self.num_gaussians, self.dimension = shared.means.shape[:2]
        factors = np.linalg.cholesky(shared.covariances.astype(np.float64))
        whitening = np.linalg.inv(factors)
        # In the space where each Gaussian's covariance is the identity: (I, D, 1), (I, D, S) and (I, D, P).
        offsets, self.phonetic, self.speaker = np.split(whitening @ shared.means, [1, shared.weights.shape[1]], axis=2)
        # (I, D + P + 1, D): from an input to its whitened distance from the mean for a substate vector of zero.
        self.residuals = np.concatenate([whitening, -self.speaker, -offsets], axis=2).transpose(0, 2, 1)
        self._maps = np.ascontiguousarray(np.dstack([self.residuals, self.residuals @ self.phonetic]), np.float32)
        log_deviations = np.log(np.diagonal(factors, axis1=1, axis2=2)).sum(axis=1)
        self._constants = (-0.5 * self.dimension * np.log(2 * np.pi) - log_deviations).astype(np.float32)

    @cached_property
    def curvatures(self) -> Floats:
        """(I, S, S) of each Gaussian's log-density, in a substate's vector."""
        return (self.phonetic.transpose(0, 2, 1) @ self.phonetic).astype(np.float32)

    @cached_property
    def normalisers(self) -> Floats:
        """(I, M) float32"""
        _, weights, vectors = self.substates
        rows, columns = np.triu_indices(vectors.shape[1])
        packed = self.curvatures[:, rows, columns] * np.where(rows == columns, 0.5, 1).astype(np.float32)
        normalisers = np.ascontiguousarray(log_weights(self.shared.weights, vectors).T + np.log(weights))
        for start in range(0, len(vectors), _BLOCK_SUBSTATES):
            block = np.ascontiguousarray(vectors[start : start + _BLOCK_SUBSTATES].T)
            normalisers[:, start : start + _BLOCK_SUBSTATES] -= packed @ (block[rows] * block[columns])
        return normalisers

    def inputs(self, frames: Floats, speaker: Floats | float = 0) -> Floats:
        """(T, D + P + 1) from (T, D) frames and their (P,) or (T, P) speaker vectors."""
        inputs = np.ones((len(frames), self._maps.shape[1]), dtype=np.float32)
        inputs[:, : self.dimension], inputs[:, self.dimension : -1] = frames, speaker
        return inputs

    def pairs(self, inputs: Floats, selection: Ints) -> Pairs:
        chosen = selection >= 0
        offsets, gaussians = offsets_of(chosen.sum(axis=1)), selection[chosen]
        directions = np.empty((len(gaussians), self.shared.phonetic_dimension), dtype=np.float32)
        pairs = Pairs(offsets, rows_of(offsets), gaussians, np.empty(len(gaussians), np.float32), directions)
        _project(inputs, self._maps, self._constants, *by_gaussian(gaussians, self.num_gaussians), pairs)
        return pairs


def log_weights(projections: Floats, vectors: Floats) -> Floats:
    """(M, I) of each Gaussian in each substate, from `Shared.weights` and the (M, S) vectors."""
    logits = vectors @ projections[:, 1:].T + projections[:, 0]
    logits -= logits.max(axis=1, keepdims=True)
    logits -= np.log(weights_from(logits).sum(axis=1, keepdims=True))
    return logits


def weights_from(logs: Floats) -> Floats:
    """Smaller ones than these would lead to denormal numbers, which are slow."""
    return np.exp(np.maximum(logs, -30))


def by_gaussian(gaussians: Ints, num_gaussians: int) -> tuple[Ints, Ints]:
    """The pairs' indices in the order of their Gaussians, and the (I + 1,) offsets of each one's."""
    return np.argsort(gaussians, kind="stable"), offsets_of(np.bincount(gaussians, minlength=num_gaussians))


@numba.njit(cache=True, nogil=True, fastmath=True)
def _project(inputs: Floats, maps: Floats, constants: Floats, order: Ints, bounds: Ints, pairs: Pairs) -> None:
    """Fill the pairs' bases and directions, with one matrix product for each Gaussian."""
    dimension = maps.shape[2] - pairs.directions.shape[1]
    gathered = np.empty((len(inputs), maps.shape[1]), dtype=np.float32)
    products = np.empty((len(inputs), maps.shape[2]), dtype=np.float32)
    for gaussian in range(len(maps)):
        own = order[bounds[gaussian] : bounds[gaussian + 1]]
        if len(own) == 0:
            continue
        for row in range(len(own)):
            source, target = inputs[pairs.inputs[own[row]]], gathered[row]
            for i in range(len(source)):
                target[i] = source[i]
        np.dot(gathered[: len(own)], maps[gaussian], products[: len(own)])
        for row in range(len(own)):
            residual, source, target = products[row, :dimension], products[row, dimension:], pairs.directions[own[row]]
            square = np.float32(0)
            for i in range(len(residual)):
                square += residual[i] * residual[i]
            pairs.bases[own[row]] = constants[gaussian] - square / 2
            for i in range(len(source)):
                target[i] = source[i]
