"""Choosing the LM weight and word penalty from lattices, without decoding again."""

from collections.abc import Iterable, Sequence

import numpy as np

from senone.arrays import Ints
from senone.lattice.lattice import Lattice, Weights
from senone.lattice.paths import best_words
from senone.scoring.errors import count_errors

LM_WEIGHTS = (4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 16, 18, 20, 22, 25, 28)
WORD_PENALTIES = (-1, -0.5, 0, 0.5, 1, 2, 3, 4.5)
GRID = [Weights(weight, penalty) for weight in LM_WEIGHTS for penalty in WORD_PENALTIES]


def grid_errors(lattices: Iterable[Lattice], references: Iterable[Sequence[str]], words: Sequence[str]) -> Ints:
    """(GRID,) word errors in all the utterances, under each weighting."""
    errors = np.zeros(len(GRID), dtype=np.int64)
    for lattice, reference in zip(lattices, references, strict=True):
        hypotheses = best_words(lattice, GRID)
        counts = {each: count_errors(reference, [words[word] for word in each]) for each in set(hypotheses)}
        errors += [counts[each] for each in hypotheses]
    return errors


def choose_weights(errors: Ints, search_weight: float) -> Weights:
    """The middle of the best region: on a small dev set, the single best point is mostly luck."""
    table = np.pad(errors.reshape(len(LM_WEIGHTS), len(WORD_PENALTIES)), 1, mode="edge")
    table = table[:-2] + 2 * table[1:-1] + table[2:]
    table = table[:, :-2] + 2 * table[:, 1:-1] + table[:, 2:]
    distances = [abs(np.log(weight / search_weight)) + abs(penalty) for weight, penalty in GRID]
    return GRID[np.lexsort((distances, table.ravel()))[0]]
