"""Several systems' lattices of one utterance as one (Xu, Povey, Mangu and Zhu, 2011)."""

from collections.abc import Sequence

import numpy as np

from senone.arrays import Floats, Ints, offsets_of
from senone.language.acceptor import EPSILON
from senone.lattice.lattice import Lattice, Weights
from senone.lattice.paths import arc_costs
from senone.lattice.posteriors import sweep
from senone.lattice.pruning import NEGLIGIBLE, prune_lattice, rewire

COMBINED_WEIGHTS = Weights(lm_weight=1.0)  # The members' own weights are already in the costs.
# A member's share falls with one of these powers of its errors. The first is preferred where dev cannot tell.
_POWERS = (2, 4, 1, 8, 0, 32)


def combine(lattices: Sequence[Lattice], weights: Sequence[Weights], shares: Sequence[float]) -> Lattice:
    """The union, in which a path's probability is its posterior in its own lattice times that lattice's share.

    The lattices have one word table. One in which nothing was recognised is left out.
    """
    members = [
        _normalised(lattice, own, share)
        for lattice, own, share in zip(lattices, weights, shares, strict=True)
        if len(lattice.words) and share > 0
    ]
    if not members:
        return lattices[int(np.argmax(shares))]
    joined = Lattice(*map(np.concatenate, zip(*members, strict=True)))
    joined = joined._replace(phone_offsets=offsets_of(np.concatenate([np.diff(m.phone_offsets) for m in members])))

    starts = offsets_of([len(each.node_frames) for each in members])
    inner = np.setdiff1d(np.arange(starts[-1]), np.concatenate([starts[:-1], starts[1:] - 1]))
    inner = inner[np.argsort(joined.node_frames[inner], kind="stable")]
    numbers = np.zeros(starts[-1], dtype=np.int32)
    numbers[inner], numbers[starts[1:] - 1] = 1 + np.arange(len(inner)), 1 + len(inner)
    frames = np.concatenate([joined.node_frames[:1], joined.node_frames[inner], [joined.node_frames.max()]])

    shifts = np.repeat(starts[:-1], [len(each.words) for each in members])
    sources, targets = numbers[joined.sources + shifts], numbers[joined.targets + shifts]
    arcs = np.argsort(sources, kind="stable")
    return rewire(joined, arcs, sources[arcs], targets[arcs], frames)


def candidate_shares(errors: Ints) -> Floats:
    """(candidates, members) ways to share the vote, from equal shares to nearly all for the fewest errors."""
    merits = ((errors.min() + 1) / (errors + 1)) ** np.array(_POWERS)[:, None]
    return merits / merits.sum(axis=1, keepdims=True)


def _normalised(lattice: Lattice, weights: Weights, share: float) -> Lattice:
    lattice = prune_lattice(lattice, weights, NEGLIGIBLE)
    total = sweep(lattice, arc_costs(lattice, weights), summed=True)[1][0]
    added = weights.word_penalty * (lattice.words != EPSILON) - (total + np.log(share)) * (lattice.sources == 0)
    return lattice._replace(
        acoustic_costs=lattice.acoustic_costs / np.float32(weights.lm_weight),
        graph_costs=(lattice.graph_costs + added).astype(np.float32),
    )
