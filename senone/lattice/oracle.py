"""How close a lattice comes to the truth."""

from collections.abc import Sequence

import numba
import numpy as np

from senone.arrays import Ints
from senone.language.acceptor import EPSILON
from senone.lattice.lattice import Lattice


def oracle_errors(lattice: Lattice, reference: Sequence[int]) -> int:
    """The fewest word errors of any path. Give a reference word that is outside the word table as -1."""
    errors = np.full(len(lattice.node_frames), np.iinfo(np.int32).max, dtype=np.int64)
    _count(lattice.sources, lattice.targets, lattice.words, np.array(reference, dtype=np.int64), errors, errors.copy())
    return int(errors[-1])


@numba.njit(cache=True, nogil=True)
def _count(sources: Ints, targets: Ints, words: Ints, reference: Ints, errors: Ints, before: Ints) -> None:
    """Leave in `errors` each node's distance from the reference, which is taken in one word at a time."""
    errors[0] = 0
    for length in range(len(reference) + 1):
        if length:
            for node in range(len(errors)):
                before[node] = errors[node]
                errors[node] += 1  # The word is deleted.
        for arc in range(len(sources)):
            source, is_word = sources[arc], words[arc] != EPSILON
            best = min(errors[targets[arc]], errors[source] + is_word)
            if length and is_word:
                best = min(best, before[source] + (words[arc] != reference[length - 1]))
            errors[targets[arc]] = best
