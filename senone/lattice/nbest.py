"""The best distinct word sequences of a lattice."""

import heapq
from typing import NamedTuple

import numba
import numpy as np

from senone.arrays import Floats, Ints
from senone.errors import InputError
from senone.language.acceptor import EPSILON
from senone.lattice.lattice import Lattice, Weights
from senone.lattice.paths import arc_costs, words_of
from senone.lattice.posteriors import sweep

MAX_HYPOTHESES = 10_000


class Hypothesis(NamedTuple):
    words: tuple[int, ...]
    cost: float  # Of the cheapest path with these words
    arcs: Ints  # That path


def n_best(lattice: Lattice, weights: Weights, count: int) -> list[Hypothesis]:
    """Up to `count` different word sequences, cheapest first."""
    if not 1 <= count <= MAX_HYPOTHESES:
        raise InputError(f"an n-best list holds from 1 to {MAX_HYPOTHESES:,} hypotheses, not {count:,}")
    costs = arc_costs(lattice, weights)
    _, remaining = sweep(lattice, costs, summed=False)
    detours = costs + remaining[lattice.targets] - remaining[lattice.sources]
    arc_offsets = np.searchsorted(lattice.sources, np.arange(len(remaining) + 1))
    visits = np.zeros(len(remaining), dtype=np.int64)
    paths = _search(arc_offsets, lattice.targets, lattice.words, detours, count, visits)
    arrays = (np.array(path[::-1], dtype=np.int32) for path in paths)
    return [Hypothesis(words_of(lattice, arcs), float(costs[arcs].sum()), arcs) for arcs in arrays]


@numba.njit(cache=True, nogil=True)
def _search(
    arc_offsets: Ints, targets: Ints, words: Ints, detours: Floats, count: int, visits: Ints
) -> list[list[int]]:
    """A* over pairs of a node and the words that led to it. Returns the arcs of each path, last first."""
    end = len(visits) - 1
    prefixes = {-1: 0}  # A prefix and a word, packed, to the number of the longer prefix
    seen = {-1: 0}  # A prefix and a node, packed
    steps = [(-1, -1, 0)]  # The step before, the arc taken and the prefix reached
    queue = [(0.0, 0, -1)]  # The cost above the best path's, the step before (negated: ties go deep) and the arc
    paths = []
    while queue and visits[end] < count:
        excess, before, arc = heapq.heappop(queue)
        node = targets[arc] if arc >= 0 else 0
        if visits[node] == count:  # Whatever follows, `count` better hypotheses share it.
            continue
        prefix = steps[-before][2]
        if arc >= 0 and words[arc] != EPSILON:
            key = prefix << 32 | words[arc]
            if key not in prefixes:
                prefixes[key] = len(prefixes)
            prefix = prefixes[key]
        if prefix << 32 | node in seen:
            continue
        seen[prefix << 32 | node] = 0
        visits[node] += 1
        steps.append((-before, arc, prefix))
        step = len(steps) - 1
        for following in range(arc_offsets[node], arc_offsets[node + 1]):
            heapq.heappush(queue, (excess + detours[following], -step, following))
        if node == end:
            path = []
            while steps[step][1] >= 0:
                path.append(steps[step][1])
                step = steps[step][0]
            paths.append(path)
    return paths
