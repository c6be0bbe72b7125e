"""An n-gram model of phone sequences that lie end to end, as a phone graph."""

import numpy as np

from senone.arrays import Ints, offsets_of
from senone.search.phone_graph import PhoneGraph

_MOST_HISTORIES = 1500  # Of two phones or more. The cost of a frame grows with this.


def phone_ngram(phones: Ints, offsets: Ints, order: int) -> PhoneGraph:
    """Relative frequencies, unsmoothed: what training never saw needs no weight, and back-off arcs would be dear.

    The state after a phone is the longest history that ends there and is common enough. State 0 starts a sequence.
    """
    symbols = np.insert(phones.astype(np.int64) + 1, np.unique(offsets)[:-1], 0)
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
