"""Gaussian mixtures, one for each senone, and their scores.

A Gaussian's log-density is linear in a frame's moments: its values, then their squares or, for full covariances, all
their products. Every kernel works on moments, so one of each serves all forms of covariance.
"""

from functools import cached_property
from pathlib import Path
from typing import NamedTuple

import numba
import numpy as np

from senone.arrays import Floats, Ints
from senone.hmm.scores import VECTOR_WIDTH, LinearScores
from senone.tensors import load_record, save_record

_BLOCK_FRAMES = 128


class Gaussians(NamedTuple):
    offsets: Ints  # (senones + 1,) int32: each senone's Gaussians
    weights: Floats  # (G,) float32, summing to one within a senone
    means: Floats  # (G, D) float32
    covariances: Floats  # (G, D) float32 variances, or (G, D, D)


class Mixtures:
    """The acoustic scorer of a GMM system."""

    kind = "gmm"
    subsampling = 1
    context = (0, 0)

    def __init__(self, gaussians: Gaussians) -> None:
        self.gaussians = gaussians
        self.full = gaussians.covariances.ndim == 3
        dimension = gaussians.means.shape[1]
        self.num_moments = dimension + (dimension * (dimension + 1) // 2 if self.full else dimension)

    @classmethod
    def flat(cls, num_senones: int, dimension: int, full: bool) -> "Mixtures":
        """One standard Gaussian for each senone: enough to gather first statistics with."""
        unit = np.eye(dimension, dtype=np.float32) if full else np.ones(dimension, dtype=np.float32)
        offsets, weights = np.arange(num_senones + 1, dtype=np.int32), np.ones(num_senones, dtype=np.float32)
        means = np.zeros((num_senones, dimension), dtype=np.float32)
        return cls(Gaussians(offsets, weights, means, np.repeat(unit[None], num_senones, axis=0)))

    @property
    def num_parameters(self) -> int:
        return sum(array.size for array in self.gaussians[1:])

    @cached_property
    def variances(self) -> Floats:
        """(G, D) the covariances' diagonals."""
        covariances = self.gaussians.covariances
        return np.diagonal(covariances, axis1=1, axis2=2).copy() if self.full else covariances

    @cached_property
    def linear(self) -> LinearScores:
        """Each Gaussian's weighted log-density, as a function of `self.moments`."""
        offsets, weights, means, covariances = self.gaussians
        if self.full:
            precisions = np.linalg.inv(covariances.astype(np.float64))
            rows, columns = np.triu_indices(means.shape[1])
            first = np.einsum("gij,gj->gi", precisions, means)
            second = precisions[:, rows, columns] * np.where(rows == columns, -0.5, -1)
            log_determinants = -np.linalg.slogdet(precisions)[1]
        else:
            first, second, log_determinants = means / covariances, -0.5 / covariances, np.log(covariances).sum(axis=1)
        normalisers = means.shape[1] * np.log(2 * np.pi) + log_determinants + np.einsum("gi,gi->g", first, means)
        coefficients = np.zeros((len(weights), self.num_moments + -self.num_moments % VECTOR_WIDTH), dtype=np.float32)
        np.concatenate([first, second], axis=1, out=coefficients[:, : self.num_moments])
        return LinearScores(offsets, coefficients, (np.log(weights) - 0.5 * normalisers).astype(np.float32))

    def moments(self, frames: Floats) -> Floats:
        """(T, D) to (T, F): the frames, then their squares or the upper triangle of their products, then padding."""
        moments = np.empty((len(frames), self.linear.coefficients.shape[1]), dtype=np.float32)
        _fill_moments(np.ascontiguousarray(frames, dtype=np.float32), self.full, moments)
        return moments

    def scores(self, frames: Floats) -> Floats:
        """(T, D) to (T, senones) log-likelihoods."""
        offsets, coefficients, constants = self.linear
        table = np.empty((len(frames), len(offsets) - 1), dtype=np.float32)
        products = np.empty(len(constants) * _BLOCK_FRAMES, dtype=np.float32)
        for start in range(0, len(frames), _BLOCK_FRAMES):
            moments = self.moments(frames[start : start + _BLOCK_FRAMES])
            # Time runs along the rows, so that the sums over a senone's few Gaussians vectorise.
            block = np.matmul(
                coefficients, moments.T, out=products[: len(constants) * len(moments)].reshape(-1, len(moments))
            )
            peaks, totals = np.empty((2, table.shape[1], len(moments)), dtype=np.float32)
            _sum_gaussians(block, offsets, constants, peaks, totals)
            peaks += np.log(totals, out=totals)
            table[start : start + _BLOCK_FRAMES] = peaks.T
        return table

    def save(self, folder: Path, name: str = "gaussians") -> None:
        save_record(self.gaussians, folder / f"{name}.safetensors")

    @classmethod
    def load(cls, folder: Path, name: str = "gaussians") -> "Mixtures":
        return cls(load_record(Gaussians, folder / f"{name}.safetensors"))


@numba.njit(cache=True, nogil=True)
def _fill_moments(frames: Floats, full: bool, moments: Floats) -> None:
    dimension = frames.shape[1]
    for frame in range(len(frames)):
        for i in range(dimension):
            value = frames[frame, i]
            moments[frame, i], moments[frame, np.uint32(dimension + i)] = value, value * value
        column = dimension if full else 2 * dimension
        for i in range(dimension if full else 0):
            for j in range(i, dimension):
                moments[frame, column] = frames[frame, i] * frames[frame, j]
                column += 1
        for padding in range(column, moments.shape[1]):
            moments[frame, padding] = 0


@numba.njit(cache=True, nogil=True, fastmath=True)
def _sum_gaussians(products: Floats, offsets: Ints, constants: Floats, peaks: Floats, totals: Floats) -> None:
    """From (G, T) products, each senone's largest log-density and its sum of densities relative to that."""
    one, half, step, least = np.float32(1), np.float32(0.5), np.float32(1 / 64), np.float32(-20)
    for senone in range(len(offsets) - 1):
        peak, total = peaks[senone], totals[senone]
        for frame in range(len(peak)):
            peak[frame], total[frame] = -1e30, 0
        for gaussian in range(offsets[senone], offsets[senone + 1]):
            row, constant = products[gaussian], constants[gaussian]
            for frame in range(len(peak)):
                peak[frame] = max(peak[frame], row[frame] + constant)
        for gaussian in range(offsets[senone], offsets[senone + 1]):
            row, constant = products[gaussian], constants[gaussian]
            for frame in range(len(peak)):
                # exp(x) as (1 + y + y²/2)^64 with y = x/64: within 6e-5, and unlike exp it vectorises.
                y = max(row[frame] + constant - peak[frame], least) * step
                power = one + y * (one + half * y)
                for _ in range(6):
                    power *= power
                total[frame] += power
