"""Aligning every path of a lattice with one hypothesis at once (Xu, Povey, Mangu and Zhu, 2011).

A hypothesis of `n` words has `2n + 1` slots: its words, and an empty slot before, between and after them.
"""

from typing import NamedTuple

import numba
import numpy as np

from senone.arrays import Floats, Ints
from senone.language.acceptor import EPSILON
from senone.lattice.lattice import Lattice

# A node is aligned only with slots this near its own time, which keeps the work linear in the length of the speech.
_REACH = 16
_NEGLIGIBLE = 1e-6
_SKIP_PENALTY = 1e-5  # An extra word should rather fill an empty slot than pass between two slots.
_FILL, _SKIP_ARC, _SKIP_SLOT = range(3)


class Votes(NamedTuple):
    """How likely it is that an arc's word is what fills a slot. What is left of a slot's probability is for no word."""

    slots: Ints  # (votes,)
    arcs: Ints  # (votes,)
    probabilities: Floats  # (votes,)


def vote(lattice: Lattice, shares: Floats, slot_words: Ints, slot_frames: Ints) -> Votes:
    """`shares` (arcs,) is each arc's part in the forward probability of its target. `slot_frames` never falls."""
    # Column `c` stands for the first `c` slots. Each node has a window of columns, and those of an arc's ends overlap.
    centres = np.searchsorted(slot_frames, lattice.node_frames)
    centres[0], centres[-1] = 0, len(slot_words)
    span = int(np.max(centres[lattice.targets] - centres[lattice.sources], initial=0))
    width = min(2 * _REACH + span, len(slot_words)) + 1
    firsts = np.clip(centres - width // 2, 0, len(slot_words) + 1 - width)

    arrays = (lattice.sources, lattice.targets, lattice.words, shares, firsts)
    moves = np.empty((len(shares), width), dtype=np.uint8)
    table = np.zeros((len(firsts), width))
    table[0, 1:] = np.cumsum(slot_words[: width - 1] != EPSILON)
    _forward(*arrays, slot_words, table, moves)
    table[:] = 0
    table[-1, -1] = 1
    filled = np.zeros(moves.shape, dtype=np.float32)
    _backward(*arrays, table, moves, filled)
    arcs, places = np.divmod(np.flatnonzero(filled > _NEGLIGIBLE), width)
    return Votes(firsts[lattice.targets[arcs]] + places - 1, arcs, filled[arcs, places])


@numba.njit(cache=True, nogil=True)
def _forward(
    sources: Ints,
    targets: Ints,
    words: Ints,
    shares: Floats,
    firsts: Ints,
    slot_words: Ints,
    risks: Floats,
    moves: Ints,
) -> None:
    """Fill `risks` (nodes, width) with the expected errors so far, and `moves` (arcs, width) with its choices."""
    width = risks.shape[1]
    for arc in range(len(sources)):
        source, target, word = sources[arc], targets[arc], words[arc]
        shift = firsts[target] - firsts[source]
        skip_cost = 0.0 if word == EPSILON else 1 + _SKIP_PENALTY
        previous = np.inf
        for place in range(width):
            best, move = np.inf, _SKIP_ARC
            if place + shift < width:
                best = risks[source, place + shift] + skip_cost
            if firsts[target] + place > 0:
                slot_word = slot_words[firsts[target] + place - 1]
                if previous + (slot_word != EPSILON) < best:
                    best, move = previous + (slot_word != EPSILON), _SKIP_SLOT
                if 0 < place + shift <= width and risks[source, place + shift - 1] + (slot_word != word) <= best:
                    best, move = risks[source, place + shift - 1] + (slot_word != word), _FILL
            risks[target, place] += shares[arc] * best
            previous, moves[arc, place] = best, move


@numba.njit(cache=True, nogil=True)
def _backward(
    sources: Ints,
    targets: Ints,
    words: Ints,
    shares: Floats,
    firsts: Ints,
    flows: Floats,
    moves: Ints,
    filled: Floats,
) -> None:
    """Send the probability in `flows` (nodes, width) back along the moves, noting where a word fills a slot."""
    for arc in range(len(sources) - 1, -1, -1):
        source, target = sources[arc], targets[arc]
        shift = firsts[target] - firsts[source]
        flow = 0.0
        for place in range(flows.shape[1] - 1, -1, -1):
            flow += shares[arc] * flows[target, place]
            if flow == 0 or moves[arc, place] == _SKIP_SLOT:
                continue
            if moves[arc, place] == _SKIP_ARC:
                flows[source, place + shift] += flow
            else:
                flows[source, place + shift - 1] += flow
                if words[arc] != EPSILON:
                    filled[arc, place] = flow
            flow = 0.0
