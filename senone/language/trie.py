"""Look-ups in a back-off n-gram model, for Numba kernels and for whole arrays."""

from typing import NamedTuple

import numba
import numpy as np

from senone.arrays import Floats, Ints

ROOT = 0  # The node of the empty history. The unigram of token `t` is node `t + 1`.


class Trie(NamedTuple):
    """One node for each n-gram. The children of a node are consecutive and sorted by token."""

    child_offsets: Ints  # (nodes + 1,) int64
    tokens: Ints  # (nodes,) int32: the n-gram's last token
    costs: Floats  # (nodes,) float32: of that token after the others
    backoffs: Floats  # (nodes,) float32: the cost of leaving this history for its suffix
    suffixes: Ints  # (nodes,) int32: the longest shorter ending of the n-gram that has a node


def link(parents: Ints, tokens: Ints, costs: Floats, backoffs: Floats) -> Trie:
    """The trie of n-grams that are sorted by parent and then by token."""
    child_offsets = 1 + np.searchsorted(parents[1:], np.arange(len(parents) + 1, dtype=np.int32))
    trie = Trie(child_offsets, tokens, costs, backoffs, np.zeros(len(parents), dtype=np.int32))
    _find_suffixes(trie, parents)
    return trie


def advance_all(trie: Trie, nodes: Ints, tokens: Ints) -> Floats:
    """The cost of each token after the history at the same index."""
    costs = np.empty(len(nodes))
    _advance_all(trie, nodes.astype(np.int32), tokens.astype(np.int32), costs)
    return costs


@numba.njit(cache=True, nogil=True)
def advance(trie: Trie, node: int, token: int) -> tuple[float, int]:
    """The cost of a token after a history, and the longest n-gram that the two end in."""
    cost = 0.0
    while node != ROOT:
        low, high = trie.child_offsets[node], trie.child_offsets[node + 1]
        while low < high:
            middle = (low + high) // 2
            if trie.tokens[middle] == token:
                return cost + trie.costs[middle], middle
            if trie.tokens[middle] < token:
                low = middle + 1
            else:
                high = middle
        cost += trie.backoffs[node]
        node = trie.suffixes[node]
    return cost + trie.costs[token + 1], token + 1


@numba.njit(cache=True, nogil=True)
def _find_suffixes(trie: Trie, parents: Ints) -> None:
    for node in range(trie.child_offsets[1], len(parents)):
        trie.suffixes[node] = advance(trie, trie.suffixes[parents[node]], trie.tokens[node])[1]


@numba.njit(cache=True, nogil=True)
def _advance_all(trie: Trie, nodes: Ints, tokens: Ints, costs: Floats) -> None:
    for index in range(len(nodes)):
        costs[index] = advance(trie, nodes[index], tokens[index])[0]
