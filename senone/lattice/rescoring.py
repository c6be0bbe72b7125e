"""Replacing the n-gram model of the first pass with a better one."""

from collections.abc import Sequence
from typing import NamedTuple

import numba
import numpy as np

from senone.arrays import Floats, Ints
from senone.language.acceptor import EPSILON
from senone.language.ngram import BEGIN, END, NgramModel
from senone.language.trie import ROOT, Trie, advance
from senone.lattice.detours import words_with_detours
from senone.lattice.lattice import Lattice, Weights
from senone.lattice.paths import arc_costs
from senone.lattice.pruning import rewire
from senone.text import UNKNOWN_WORD

ABSENT = -1  # The token of a word that a model lacks
TYPICAL_WEIGHTS = Weights(lm_weight=12.0)


def tokens_of(model: NgramModel, words: Sequence[str]) -> Ints:
    return np.array([model.token_of.get(word, ABSENT) for word in words], dtype=np.int64)


class NgramPair(NamedTuple):
    """The model that a graph was built from, and the one that takes its place."""

    old: Trie
    new: Trie
    old_tokens: Ints  # (word table,) int64
    new_tokens: Ints  # (word table,) int64
    stand_in_costs: Floats  # (word table,) the old unigram cost of each word that the new model lacks

    @classmethod
    def of(cls, old: NgramModel, new: NgramModel, word_table: Sequence[str]) -> "NgramPair":
        old_tokens, new_tokens = tokens_of(old, word_table), tokens_of(new, word_table)
        stand_in_costs = np.where(new_tokens == ABSENT, old.costs[old_tokens + 1], np.float32(0))
        return cls(old.trie, new.trie, old_tokens, new_tokens, stand_in_costs)


class _Expansion(NamedTuple):
    """The nodes and arcs of the rescored lattice, in arrays with room for the most that there can be."""

    node_offsets: Ints  # (old nodes + 1,) the copies of each node, the most promising first
    histories: Ints  # (nodes, 2) a node of the old trie and one of the new
    forward: Floats  # (nodes,) the cheapest way there
    arcs: Ints  # (arcs, 3) the arc copied, its new source and its new target
    changes: Floats  # (arcs,) to the graph cost


class Rescorer:
    """Takes the cost of `old`, the model that the graph was built from, off every path, and adds that of `new`.

    Nodes are split by the history that the models can tell apart. A node gets at most `max_histories` copies, so a
    lattice grows at most that many times. Less promising paths then borrow a similar history, and none is lost.
    A word that `new` lacks is a unigram of it, with the probability that it has in `old`.
    """

    def __init__(self, old: NgramModel, new: NgramModel, word_table: Sequence[str], max_histories: int = 8) -> None:
        self._models, self._max_histories = NgramPair.of(old, new, [*word_table, UNKNOWN_WORD]), max_histories
        self._unknown_word = len(word_table)

    def rescore_all(self, lattices: Sequence[Lattice]) -> list[Lattice]:
        return list(map(self.rescore, lattices))

    def rescore(self, lattice: Lattice, weights: Weights = TYPICAL_WEIGHTS) -> Lattice:
        """The lattice with new graph costs. `weights` only ranks the histories of a node that has too many."""
        nodes, limit = len(lattice.node_frames), self._max_histories
        incoming = np.argsort(lattice.targets, kind="stable")
        incoming_offsets = np.searchsorted(lattice.targets[incoming], np.arange(nodes + 1))
        grown = _Expansion(
            node_offsets=np.zeros(nodes + 1, dtype=np.int64),
            histories=np.empty((nodes * limit, 2), dtype=np.int64),
            forward=np.empty(nodes * limit),
            arcs=np.empty((len(incoming) * limit, 3), dtype=np.int32),
            changes=np.empty(len(incoming) * limit, dtype=np.float32),
        )
        room = limit * int(np.diff(incoming_offsets).max())
        words = words_with_detours(lattice, self._unknown_word)
        count = _expand(
            *(self._models, lattice.sources, words, arc_costs(lattice, weights), incoming, incoming_offsets),
            *(limit, np.empty((room, 2), dtype=np.int64), np.empty(room), grown),
        )
        order = np.argsort(grown.arcs[:count, 1], kind="stable")
        arcs, sources, targets = (grown.arcs[order, column] for column in range(3))
        rescored = rewire(lattice, arcs, sources, targets, np.repeat(lattice.node_frames, np.diff(grown.node_offsets)))
        return rescored._replace(graph_costs=rescored.graph_costs + grown.changes[order])


@numba.njit(cache=True, nogil=True)
def _step(trie: Trie, node: int, token: int) -> tuple[float, int]:
    """Take a token, then back off to the shortest history that predicts the same, so that fewer nodes are split."""
    cost = 0.0
    if token != ABSENT:
        cost, node = advance(trie, node, token)
    while node != ROOT and (token == ABSENT or trie.child_offsets[node] == trie.child_offsets[node + 1]):
        cost += trie.backoffs[node]
        node = trie.suffixes[node]
    return cost, node


@numba.njit(cache=True, nogil=True)
def _expand(
    models: NgramPair,
    sources: Ints,
    words: Ints,
    costs: Floats,
    incoming: Ints,
    incoming_offsets: Ints,
    limit: int,
    reached: Ints,
    totals: Floats,
    grown: _Expansion,
) -> int:
    """Fill `grown` and return its number of arcs. `reached` and `totals` are room for the arcs into one node."""
    end, count = len(incoming_offsets) - 2, 0
    grown.histories[0, 0] = grown.histories[0, 1] = BEGIN + 1
    grown.forward[0], grown.node_offsets[1] = 0.0, 1
    for node in range(1, end + 1):
        first = count
        for arc in incoming[incoming_offsets[node] : incoming_offsets[node + 1]]:
            for source in range(grown.node_offsets[sources[arc]], grown.node_offsets[sources[arc] + 1]):
                old, new, change = grown.histories[source, 0], grown.histories[source, 1], 0.0
                if words[arc] != EPSILON:
                    old_cost, old = _step(models.old, old, models.old_tokens[words[arc]])
                    new_cost, new = _step(models.new, new, models.new_tokens[words[arc]])
                    change = new_cost + models.stand_in_costs[words[arc]] - old_cost
                if node == end:
                    change += advance(models.new, new, END)[0] - advance(models.old, old, END)[0]
                    old = new = ROOT
                grown.arcs[count, 0], grown.arcs[count, 1], grown.changes[count] = arc, source, change
                reached[count - first, 0], reached[count - first, 1] = old, new
                totals[count - first] = grown.forward[source] + costs[arc] + change
                count += 1
        _split(models.new.tokens, node, first, limit, reached, totals[: count - first], grown)
    return count


@numba.njit(cache=True, nogil=True)
def _split(
    tokens: Ints, node: int, first_arc: int, limit: int, reached: Ints, totals: Floats, grown: _Expansion
) -> None:
    """Copy a node for its best histories, and give each new arc into it the one with the most similar history."""
    start = stop = grown.node_offsets[node]
    while stop - start < limit:
        best = 0
        for index in range(len(totals)):
            if totals[index] < totals[best]:
                best = index
        if stop > start and totals[best] == np.inf:
            break
        old, new = reached[best, 0], reached[best, 1]
        grown.histories[stop, 0], grown.histories[stop, 1], grown.forward[stop] = old, new, totals[best]
        stop += 1
        for index in range(len(totals)):
            if reached[index, 0] == old and reached[index, 1] == new:
                totals[index] = np.inf  # It has its copy.
    grown.node_offsets[node + 1] = stop

    for index in range(len(totals)):
        old, new, best_likeness = reached[index, 0], reached[index, 1], -1
        for copy in range(start, stop):
            other = grown.histories[copy, 1]
            likeness = 2 * (tokens[other] == tokens[new]) + 2 * (other == new) + (grown.histories[copy, 0] == old)
            if likeness > best_likeness:
                grown.arcs[first_arc + index, 2], best_likeness = copy, likeness
