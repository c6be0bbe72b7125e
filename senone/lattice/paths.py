"""The cheapest paths through a lattice."""

from collections.abc import Sequence

import numba
import numpy as np

from senone.arrays import Floats, Ints
from senone.language.acceptor import EPSILON
from senone.lattice.lattice import Lattice, Weights


def arc_costs(lattice: Lattice, weights: Weights) -> Floats:
    """(arcs,) float64 the combined cost of each arc."""
    costs = lattice.acoustic_costs.astype(np.float64) / weights.lm_weight + lattice.graph_costs
    return costs + weights.word_penalty * (lattice.words != EPSILON)


def words_of(lattice: Lattice, arcs: Ints) -> tuple[int, ...]:
    """The words along some arcs, without the silences."""
    words = lattice.words[arcs]
    return tuple(words[words != EPSILON].tolist())


def best_path(lattice: Lattice, weights: Weights) -> Ints:
    """The arcs of the cheapest complete path, in order."""
    return _best_paths(lattice, [weights])[0]


def best_words(lattice: Lattice, grid: Sequence[Weights]) -> list[tuple[int, ...]]:
    """The words of the cheapest path under each weighting."""
    return [words_of(lattice, path) for path in _best_paths(lattice, grid)]


def _best_paths(lattice: Lattice, grid: Sequence[Weights]) -> list[Ints]:
    nodes = len(lattice.node_frames)
    paths = np.empty((len(grid), nodes), dtype=np.int32)
    lengths = np.zeros(len(grid), dtype=np.int64)
    _search(
        *(lattice.sources, lattice.targets, lattice.words, lattice.acoustic_costs, lattice.graph_costs),
        *(np.array(grid, dtype=np.float64).reshape(-1, 2), np.empty(nodes), paths, lengths),
    )
    return [path[:length] for path, length in zip(paths, lengths, strict=True)]


@numba.njit(cache=True, nogil=True)
def _search(
    sources: Ints,
    targets: Ints,
    words: Ints,
    acoustic_costs: Floats,
    graph_costs: Floats,
    grid: Floats,
    remaining: Floats,
    paths: Ints,
    lengths: Ints,
) -> None:
    end = len(remaining) - 1
    for row in range(len(grid)):
        path = paths[row]  # First each node's best arc, then, compacted in place, the arcs of the path.
        remaining[:] = np.inf
        remaining[end] = 0.0
        for arc in range(len(sources) - 1, -1, -1):
            cost = acoustic_costs[arc] / grid[row, 0] + graph_costs[arc] + remaining[targets[arc]]
            if words[arc] != EPSILON:
                cost += grid[row, 1]
            if not cost > remaining[sources[arc]]:  # Worded so that every node gets an arc, even among NaNs.
                remaining[sources[arc]] = cost
                path[sources[arc]] = arc
        node = 0
        while node < end:
            path[lengths[row]] = path[node]
            node = targets[path[node]]
            lengths[row] += 1
