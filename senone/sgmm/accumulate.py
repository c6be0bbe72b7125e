"""The E step: statistics of aligned frames."""

from collections.abc import Iterator
from typing import NamedTuple

import numba
import numpy as np

from senone.arrays import Floats, Ints
from senone.sgmm.model import Pairs, Subspace, Substates, by_gaussian
from senone.sums import Sums

_BLOCK_FRAMES = 1024
_LEAST_POSTERIOR = 2e-3  # Of the frame's largest.
_NOTHING = np.zeros((0, 0), dtype=np.float32)


class Frames(NamedTuple):
    """They are quickest in the order of their senones: neighbours then share substates, and mostly Gaussians."""

    inputs: Floats  # (T, D + P + 1) float32
    senones: Ints  # (T,) int32
    selection: Ints  # (T, selected) int16


class Posteriors(NamedTuple):
    """Of a block of inputs."""

    inputs: Floats
    pairs: Pairs
    shares: Floats  # (pairs,) of each in its frame
    vectors: Floats  # (pairs, S) the substates' vectors, each times its part of the share; or empty
    likelihood: float


def state_sums(subspace: Subspace, frames: Frames, weight: float = 1) -> Sums:
    """`counts` (M, I), and `directions` (M, S): those of the pairs, by each substate's posterior."""
    counts, directions = _no_counts(subspace), np.zeros_like(subspace.substates.vectors)
    likelihood = sum(block.likelihood for block in posteriors(subspace, frames, counts, directions))
    return Sums.of(counts=weight * counts, directions=weight * directions, likelihood=weight * likelihood)


def shared_sums(subspace: Subspace, frames: Frames, weight: float = 1) -> Sums:
    """`counts`, and for each Gaussian `scatters` (I, E, E + S): of the input with itself and the substate's vector."""
    width, counts, likelihood = frames.inputs.shape[1], _no_counts(subspace), 0.0
    scatters = np.zeros((subspace.num_gaussians, width, width + subspace.shared.phonetic_dimension))
    for block in posteriors(subspace, frames, counts):
        live = np.flatnonzero(block.shares)
        order, bounds = by_gaussian(block.pairs.gaussians[live], subspace.num_gaussians)
        _scatter(block.inputs, block.pairs.inputs, block.shares, block.vectors, live[order], bounds, scatters)
        likelihood += block.likelihood
    return Sums.of(counts=weight * counts, scatters=weight * scatters, likelihood=weight * likelihood)


def posteriors(
    subspace: Subspace, frames: Frames, counts: Floats = _NOTHING, directions: Floats = _NOTHING
) -> Iterator[Posteriors]:
    """Adds to `counts` and `directions`, if given. With the latter, the blocks have no `vectors`."""
    for start in range(0, len(frames.senones), _BLOCK_FRAMES):
        block = slice(start, start + _BLOCK_FRAMES)
        inputs, senones, selection = frames.inputs[block], frames.senones[block], frames.selection[block]
        pairs = subspace.pairs(inputs, selection)
        shares, vectors = np.zeros_like(pairs.bases), _NOTHING if len(directions) else np.zeros_like(pairs.directions)
        totals = counts, directions, shares, vectors
        likelihood = _share(pairs, senones, subspace.substates, subspace.normalisers, *totals)
        yield Posteriors(inputs, pairs, shares, vectors, likelihood)


def _no_counts(subspace: Subspace) -> Floats:
    return np.zeros((len(subspace.substates.weights), subspace.num_gaussians), dtype=np.float32)


@numba.njit(cache=True, nogil=True, fastmath=True)
def _share(
    pairs: Pairs,
    senones: Ints,
    substates: Substates,
    normalisers: Floats,
    counts: Floats,
    directions: Floats,
    shares: Floats,
    vectors: Floats,
) -> float:
    """Share each frame among its pairs and its senone's substates, and return the log-likelihood of them all."""
    likelihood, end, least = 0.0, 0, np.float32(np.log(_LEAST_POSTERIOR))
    while end < len(senones):
        start, senone = end, senones[end]
        while end < len(senones) and senones[end] == senone:
            end += 1
        first, last, origin = substates.offsets[senone], substates.offsets[senone + 1], pairs.offsets[start]
        own = substates.vectors[first:last]
        densities = np.empty((pairs.offsets[end] - origin, len(own)), dtype=np.float32)
        np.dot(pairs.directions[origin : pairs.offsets[end]], own.T, densities)
        for frame in range(start, end):
            low, high, peak, total = pairs.offsets[frame], pairs.offsets[frame + 1], np.float32(-1e30), np.float32(0)
            for pair in range(low, high):
                row, normaliser = densities[pair - origin], normalisers[pairs.gaussians[pair], first:last]
                for m in range(len(row)):
                    row[m] += pairs.bases[pair] + normaliser[m]
                    peak = max(peak, row[m])
            for pair in range(low, high):
                row = densities[pair - origin]
                for m in range(len(row)):
                    row[m] = np.exp(row[m] - peak) if row[m] - peak > least else np.float32(0)
                    total += row[m]
            likelihood += peak + np.log(total)
            for pair in range(low, high):
                row = densities[pair - origin]
                for m in range(len(row)):
                    if row[m] == 0:
                        continue
                    posterior = row[m] / total
                    shares[pair] += posterior
                    if len(counts):
                        counts[first + m, pairs.gaussians[pair]] += posterior
                    if len(directions):
                        target, source = directions[first + m], pairs.directions[pair]
                    else:
                        target, source = vectors[pair], own[m]
                    for i in range(len(source)):
                        target[i] += posterior * source[i]
    return likelihood


@numba.njit(cache=True, nogil=True, fastmath=True)
def _scatter(
    inputs: Floats, pair_inputs: Ints, shares: Floats, vectors: Floats, order: Ints, bounds: Ints, scatters: Floats
) -> None:
    """Add to `scatters`, with one matrix product for each Gaussian."""
    _, height, width = scatters.shape
    plain, weighted = np.empty((len(inputs), height), np.float32), np.empty((len(inputs), width), np.float32)
    product = np.empty((height, width), dtype=np.float32)
    for gaussian in range(len(scatters)):
        own = order[bounds[gaussian] : bounds[gaussian + 1]]
        if len(own) == 0:
            continue
        for row in range(len(own)):
            source, share, vector = inputs[pair_inputs[own[row]]], shares[own[row]], vectors[own[row]]
            left, right, rest = plain[row], weighted[row], weighted[row, height:]
            for i in range(height):
                left[i], right[i] = source[i], share * source[i]
            for i in range(len(vector)):
                rest[i] = vector[i]
        np.dot(plain[: len(own)].T, weighted[: len(own)], product)
        totals, news = scatters[gaussian].reshape(-1), product.reshape(-1)
        for i in range(len(news)):
            totals[i] += news[i]
