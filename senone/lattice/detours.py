"""The arcs of a lattice that pass over a word which the vocabulary lacks."""

import numpy as np

from senone.arrays import Bools, Ints
from senone.hmm.phones import SILENCE
from senone.language.acceptor import EPSILON
from senone.lattice.lattice import Lattice


def are_detours(lattice: Lattice) -> Bools:
    """(arcs,) those that begin with a phone of speech, but have no word."""
    starts, found = lattice.phone_offsets[:-1], (lattice.words == EPSILON) & (np.diff(lattice.phone_offsets) > 0)
    found[found] = lattice.phones[starts[found]] != SILENCE
    return found


def words_with_detours(lattice: Lattice, unknown_word: int) -> Ints:
    """(arcs,) the words that a language model sees."""
    return np.where(are_detours(lattice), np.int32(unknown_word), lattice.words)
