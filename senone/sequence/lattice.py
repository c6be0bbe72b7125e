"""The lattice of a training utterance, state by state, and forward-backward over it."""

from typing import NamedTuple

import numba
import numpy as np

from senone.arrays import Floats, Ints

NO_CELL = -1


class Paths(NamedTuple):
    """An acyclic graph in order of time. The first node starts every path, and the last ends it; the rest emit."""

    cells: Ints  # (nodes,) int32: what each node emits, or NO_CELL
    offsets: Ints  # (nodes + 1,) int32: the links that enter each node
    sources: Ints  # (links,) int32 nodes
    costs: Floats  # (links,) float32: the graph's, and the transition's divided by the LM weight


class StateLattice(NamedTuple):
    """A cell is a senone at a row of the scores. Only these need scoring, and many nodes share each."""

    rows: Ints  # (cells,) int32, in order
    senones: Ints  # (cells,) int32
    errors: Ints  # (cells,) int32: 1 where it is not the reference's, else 0. All senones of silence count as one
    reference: Ints  # (rows,) int32: the cells of the transcript's best path, which is the numerator
    reference_costs: Floats  # (rows + 1,) float32: of its links
    paths: Paths  # The denominator: that very path, and its rivals.


class Expectations(NamedTuple):
    """Over all paths, each weighted by the exponential of its cells' scores less its costs."""

    log_total: float
    gain: float  # The expected sum of a path's gains.
    occupancies: Floats  # (cells,) the derivatives of `log_total` by the scores,
    slopes: Floats  # and those of `gain`.


def forward_backward(paths: Paths, scores: Floats, gains: Floats) -> Expectations:
    """`scores` and `gains` are (cells,)."""
    inputs, outputs = np.zeros((2, 2, len(scores) + 1))  # The last column is that of NO_CELL.
    inputs[:, :-1] = scores, gains
    nodes, shares = np.zeros((4, len(paths.cells))), np.empty(len(paths.sources))
    log_total, gain = _forward_backward(paths, inputs, nodes, shares, outputs)
    return Expectations(log_total, gain, *outputs[:, :-1])


@numba.njit(cache=True, nogil=True)
def _forward_backward(
    paths: Paths, inputs: Floats, nodes: Floats, shares: Floats, outputs: Floats
) -> tuple[float, float]:
    """The forward pass leaves each link's share of what enters its node, so the backward pass needs no logarithms."""
    cells, offsets, sources, costs = paths
    scores, gains, occupancies, slopes = inputs[0], inputs[1], outputs[0], outputs[1]
    # A node's gain so far includes its own. Its gain to come does not, and is multiplied by its posterior.
    forward, so_far, posteriors, to_come = nodes[0], nodes[1], nodes[2], nodes[3]
    for node in range(1, len(cells)):
        first, end = offsets[node], offsets[node + 1]
        peak, total, gain = -np.inf, 0.0, 0.0
        for link in range(first, end):
            shares[link] = forward[sources[link]] - costs[link]
            peak = max(peak, shares[link])
        for link in range(first, end):
            shares[link] = np.exp(shares[link] - peak) if shares[link] != peak else 1.0
            total += shares[link]
        for link in range(first, end):
            shares[link] /= total
            gain += shares[link] * so_far[sources[link]]
        forward[node], so_far[node] = peak + np.log(total) + scores[cells[node]], gain + gains[cells[node]]
    posteriors[-1] = 1
    for node in range(len(cells) - 1, 0, -1):
        cell, posterior = cells[node], posteriors[node]
        occupancies[cell] += posterior
        slopes[cell] += posterior * (so_far[node] - so_far[-1]) + to_come[node]
        for link in range(offsets[node], offsets[node + 1]):
            posteriors[sources[link]] += shares[link] * posterior
            to_come[sources[link]] += shares[link] * (to_come[node] + posterior * gains[cell])
    return forward[-1], so_far[-1]
