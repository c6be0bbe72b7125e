"""The denominator of lattice-free MMI: every phone sequence, weighted by an n-gram model of the alignments."""

from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array

from senone.arrays import Floats, Ints, offsets_of, rows_of
from senone.hmm.alignment import Alignment
from senone.hmm.tree import Tree
from senone.search.graph import expand_phones
from senone.search.phone_graph import PhoneGraph

_MOST_HISTORIES = 1500  # Of two phones or more. The cost of a frame grows with this.
_MIXING_STEPS = 100


class Denominator(NamedTuple):
    """An HMM whose states emit. A state is as likely to stay as to leave, so each step's half is left out."""

    senones: Ints  # (states,)
    steps: csr_array  # (states, states) the weight of going from each row to each column, self-loops included
    initial: Floats  # (states,) where a chunk that is cut at random begins


def build_denominator(alignment: Alignment, tree: Tree, order: int) -> Denominator:
    graph = expand_phones(phone_ngram(alignment.whole_phones(), order), tree)
    size = len(graph.final_costs)
    moves = csr_array(
        (np.exp(-graph.arc_costs, dtype=np.float64), (rows_of(graph.arc_offsets), graph.arc_targets)), (size, size)
    )
    loops = csr_array((np.ones(size - 1), (np.arange(size - 1),) * 2))
    steps, reached = moves[1:, 1:] + loops, moves[[0], 1:].toarray()[0]
    initial = np.zeros(size - 1)
    for _ in range(_MIXING_STEPS):
        reached = reached / reached.sum()
        initial += reached / _MIXING_STEPS
        reached = reached @ steps
    return Denominator(graph.state_senones[1:], steps.astype(np.float32), initial.astype(np.float32))


def phone_ngram(alignment: Alignment, order: int) -> PhoneGraph:
    """Relative frequencies, unsmoothed: what training never saw needs no weight, and back-off arcs would be dear.

    The state after a phone is the longest history that ends there and is common enough. State 0 starts a sentence.
    """
    offsets = alignment.offsets[np.append(True, alignment.aligned)]
    symbols = np.insert(alignment.phones.astype(np.int64) + 1, offsets[:-1], 0)
    histories, counts = [symbols], []
    for _ in range(order - 2):
        longer = np.roll(histories[-1], 1) * (symbols > 0) * (symbols.max() + 1) + symbols
        _, numbers, frequencies = np.unique(longer, return_inverse=True, return_counts=True)
        histories.append(numbers)
        counts.append(frequencies)
    common = np.sort(np.concatenate([np.zeros(_MOST_HISTORIES + 1), *counts]))[-_MOST_HISTORIES - 1]
    states = symbols
    for numbers, frequencies in zip(histories[1:], counts, strict=True):
        states = np.where((frequencies[numbers] > common) & (symbols > 0), states.max() + 1 + numbers, states)
    states = np.unique(states, return_inverse=True)[1]

    following = np.column_stack([states, np.roll(symbols, -1), np.roll(states, -1)])
    arcs, frequencies = np.unique(following, axis=0, return_counts=True)
    costs = np.log(np.bincount(states)[arcs[:, 0]] / frequencies).astype(np.float32)
    ends, final_costs = arcs[:, 1] == 0, np.full(states.max() + 1, np.inf, dtype=np.float32)
    final_costs[arcs[ends, 0]] = costs[ends]
    sources, phones, targets = arcs[~ends].T.astype(np.int32, order="C")
    arc_offsets = offsets_of(np.bincount(sources, minlength=len(final_costs)))
    starts, words = np.zeros(1, np.int32), np.zeros(len(sources), np.int32)
    return PhoneGraph(starts, arc_offsets, targets, phones - 1, words, costs[~ends], final_costs)
