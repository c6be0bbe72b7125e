"""Smaller lattices from larger ones."""

import numpy as np

from senone.arrays import Ints, offsets_of, ranges_of
from senone.lattice.lattice import Lattice, Weights
from senone.lattice.paths import arc_costs
from senone.lattice.posteriors import sweep

NEGLIGIBLE = 10.0  # Paths 20,000 times less likely than the best change no decision.
_ROUNDING = 1e-6  # So that a beam of zero keeps the best path whole


def prune_lattice(lattice: Lattice, weights: Weights, beam: float) -> Lattice:
    """Keep the arcs that lie on some path within `beam` of the cheapest."""
    costs = arc_costs(lattice, weights)
    # An arc at the very edge of the beam can lose its neighbour to rounding. The second pass removes it too.
    for width in (beam + _ROUNDING, np.inf):
        forward, backward = sweep(lattice, costs, summed=False)
        kept = forward[lattice.sources] + costs + backward[lattice.targets] < backward[0] + width
        costs[~kept] = np.inf
    arcs = np.flatnonzero(kept)
    kept_nodes = np.zeros(len(lattice.node_frames), dtype=bool)
    kept_nodes[0] = kept_nodes[lattice.targets[arcs]] = True
    new_nodes = np.cumsum(kept_nodes, dtype=np.int32) - 1
    return rewire(
        lattice,
        arcs,
        new_nodes[lattice.sources[arcs]],
        new_nodes[lattice.targets[arcs]],
        lattice.node_frames[kept_nodes],
    )


def rewire(lattice: Lattice, arcs: Ints, sources: Ints, targets: Ints, node_frames: Ints) -> Lattice:
    """A lattice of copies of `arcs`, with their words, costs and phones, between new nodes."""
    starts = lattice.phone_offsets[arcs]
    lengths = lattice.phone_offsets[arcs + 1] - starts
    phones = ranges_of(starts, lengths)
    return Lattice(
        node_frames=node_frames,
        sources=sources,
        targets=targets,
        words=lattice.words[arcs],
        acoustic_costs=lattice.acoustic_costs[arcs],
        graph_costs=lattice.graph_costs[arcs],
        phone_offsets=offsets_of(lengths),
        phones=lattice.phones[phones],
        phone_frames=lattice.phone_frames[phones],
    )
