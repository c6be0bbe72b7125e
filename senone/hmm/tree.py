"""The decision tree that gives a senone to every state of every triphone, seen or not."""

from typing import NamedTuple

import numba
import numpy as np

from senone.arrays import Bools, Ints
from senone.hmm.phones import POSITIONS

# What a node may ask about.
LEFT, POSITION, RIGHT = range(3)


class Tree(NamedTuple):
    """A reference is a node's index, or `~senone` for a leaf."""

    roots: Ints  # (bases, steps) int32 references: its width is the number of states in a phone
    topics: Ints  # (nodes,) int32: LEFT, POSITION or RIGHT
    questions: Bools  # (nodes, max(bases, POSITIONS)): the values for which the answer is yes
    children: Ints  # (nodes, 2) int32 references: no, yes

    @property
    def num_senones(self) -> int:
        return self.roots.size + len(self.topics)


def monophone_tree(num_bases: int, num_steps: int) -> Tree:
    """The tree without questions."""
    return Tree(
        roots=~np.arange(num_bases * num_steps, dtype=np.int32).reshape(num_bases, num_steps),
        topics=np.zeros(0, dtype=np.int32),
        questions=np.zeros((0, max(num_bases, POSITIONS)), dtype=bool),
        children=np.zeros((0, 2), dtype=np.int32),
    )


@numba.njit(cache=True, nogil=True, inline="always")
def senone_of(tree: Tree, left: int, phone: int, right: int, step: int) -> int:
    """The senone of one step of `phone` between the bases `left` and `right`."""
    node = tree.roots[phone // POSITIONS, step]
    while node >= 0:
        topic = tree.topics[node]
        value = left if topic == LEFT else right if topic == RIGHT else phone % POSITIONS
        node = tree.children[node, 1 if tree.questions[node, value] else 0]
    return ~node


def senones_of(tree: Tree, contexts: Ints) -> Ints:
    """(N, 4) rows of left, phone, right and step to (N,) senones."""
    senones = np.empty(len(contexts), dtype=np.int32)
    _look_up(tree, np.ascontiguousarray(contexts, dtype=np.int32), senones)
    return senones


@numba.njit(cache=True, nogil=True)
def _look_up(tree: Tree, contexts: Ints, senones: Ints) -> None:
    for i in range(len(contexts)):
        senones[i] = senone_of(tree, contexts[i, 0], contexts[i, 1], contexts[i, 2], contexts[i, 3])
