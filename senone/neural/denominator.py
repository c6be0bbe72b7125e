"""The denominator of lattice-free MMI: every phone sequence, weighted by an n-gram model of the alignments."""

from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array

from senone.arrays import Floats, Ints, rows_of
from senone.hmm.alignment import Alignment
from senone.hmm.tree import Tree
from senone.search.graph import expand_phones
from senone.search.phone_ngram import phone_ngram

_MIXING_STEPS = 100


class Denominator(NamedTuple):
    """An HMM whose states emit. A state is as likely to stay as to leave, so each step's half is left out."""

    senones: Ints  # (states,)
    steps: csr_array  # (states, states) the weight of going from each row to each column, self-loops included
    initial: Floats  # (states,) where a chunk that is cut at random begins


def build_denominator(alignment: Alignment, tree: Tree, order: int) -> Denominator:
    whole = alignment.whole_phones()
    graph = expand_phones(phone_ngram(whole.phones, whole.offsets, order), tree)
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
