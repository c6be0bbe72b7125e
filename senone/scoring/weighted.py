"""Alignment under unequal edit costs, with ties broken as sclite breaks them."""

from collections.abc import Sequence

import numba
import numpy as np

from senone.arrays import Ints
from senone.errors import InputError
from senone.scoring.settings import EditCosts

MAX_WORD_PAIRS = 30_000**2  # One byte each. Three hours of speech in one utterance stay below it.

_BOTH, _INSERTION, _DELETION = range(3)


def weighted_alignment(
    reference: Sequence[str], hypothesis: Sequence[str], costs: EditCosts
) -> list[tuple[str | None, str | None]]:
    """Pairs of a reference word and a hypothesis word, with None for the one that is absent."""
    row, column = len(reference), len(hypothesis)
    if row * column > MAX_WORD_PAIRS:
        raise InputError(
            f"an utterance of {row:,} words against {column:,} is too long for a weighted alignment "
            f"(at most {MAX_WORD_PAIRS:,} pairs of words); split it, or score without weights"
        )
    number_of = {word: number for number, word in enumerate((*reference, *hypothesis))}
    said, heard = (np.array([number_of[word] for word in words], dtype=np.int64) for words in (reference, hypothesis))
    moves = np.empty((row + 1, column + 1), dtype=np.uint8)
    totals = costs.insertion * np.arange(column + 1)
    _choose_moves(said, heard, costs.substitution, costs.deletion, costs.insertion, totals, moves)

    pairs = []
    while row or column:
        takes_reference, takes_hypothesis = moves[row, column] != _INSERTION, moves[row, column] != _DELETION
        row, column = row - int(takes_reference), column - int(takes_hypothesis)
        pairs.append((reference[row] if takes_reference else None, hypothesis[column] if takes_hypothesis else None))
    return pairs[::-1]


@numba.njit(cache=True, nogil=True)
def _choose_moves(
    reference: Ints, hypothesis: Ints, substitution: int, deletion: int, insertion: int, totals: Ints, moves: Ints
) -> None:
    moves[0, :] = _INSERTION
    for row in range(1, len(reference) + 1):
        diagonal = totals[0]
        totals[0] += deletion
        moves[row, 0] = _DELETION
        for column in range(1, len(hypothesis) + 1):
            best, move = diagonal + (substitution if reference[row - 1] != hypothesis[column - 1] else 0), _BOTH
            if totals[column - 1] + insertion < best:
                best, move = totals[column - 1] + insertion, _INSERTION
            if totals[column] + deletion < best:
                best, move = totals[column] + deletion, _DELETION
            diagonal = totals[column]
            totals[column], moves[row, column] = best, move
