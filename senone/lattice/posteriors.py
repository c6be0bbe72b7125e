"""Forward and backward sweeps over a lattice, and the posterior probability of each arc."""

import math

import numba
import numpy as np

from senone.arrays import Floats, Ints
from senone.lattice.lattice import Lattice, Weights
from senone.lattice.paths import arc_costs


def sweep(lattice: Lattice, costs: Floats, *, summed: bool) -> tuple[Floats, Floats]:
    """(nodes,) the cost from the start to each node, and from each node to the end.

    It is the cost of all paths together if `summed`, and otherwise of the cheapest. Summed costs must be finite.
    """
    forward, backward = np.full((2, len(lattice.node_frames)), np.inf)
    forward[0] = backward[-1] = 0.0
    _sweep(lattice.sources, lattice.targets, costs, summed, forward, backward)
    return forward, backward


def arc_posteriors(lattice: Lattice, weights: Weights) -> Floats:
    """(arcs,) the probability that the true path takes each arc."""
    costs = arc_costs(lattice, weights)
    forward, backward = sweep(lattice, costs, summed=True)
    return np.exp(backward[0] - forward[lattice.sources] - costs - backward[lattice.targets])


@numba.njit(cache=True, nogil=True)
def _join(first: float, second: float, summed: bool) -> float:
    return min(first, second) - (math.log1p(math.exp(-abs(first - second))) if summed else 0.0)


@numba.njit(cache=True, nogil=True)
def _sweep(sources: Ints, targets: Ints, costs: Floats, summed: bool, forward: Floats, backward: Floats) -> None:
    for arc in range(len(costs)):
        forward[targets[arc]] = _join(forward[targets[arc]], forward[sources[arc]] + costs[arc], summed)
    for arc in range(len(costs) - 1, -1, -1):
        backward[sources[arc]] = _join(backward[sources[arc]], backward[targets[arc]] + costs[arc], summed)
