"""Word-by-word alignment of a hypothesis with its reference."""

from collections.abc import Sequence
from itertools import zip_longest
from typing import Literal, NamedTuple

import jiwer

from senone.scoring.settings import EditCosts


class Pair(NamedTuple):
    """One column of an alignment. A deletion has no hypothesis word, and an insertion no reference word."""

    reference: str | None
    hypothesis: str | None

    @property
    def kind(self) -> Literal["correct", "substitution", "deletion", "insertion"]:
        if self.reference is None:
            return "insertion"
        if self.hypothesis is None:
            return "deletion"
        return "correct" if self.reference == self.hypothesis else "substitution"


def align_words(reference: Sequence[str], hypothesis: Sequence[str], costs: EditCosts | None = None) -> list[Pair]:
    """The alignment with the fewest errors or, given their costs, the cheapest."""
    if not reference or not hypothesis:
        return [Pair(*words) for words in zip_longest(reference, hypothesis)]
    if costs is not None:
        from senone.scoring.weighted import weighted_alignment  # Only this path pays for loading Numba.

        return [Pair(*words) for words in weighted_alignment(reference, hypothesis, costs)]
    chunks = jiwer.process_words(" ".join(reference), " ".join(hypothesis)).alignments[0]
    return [
        Pair(*words)
        for chunk in chunks
        for words in zip_longest(
            reference[chunk.ref_start_idx : chunk.ref_end_idx], hypothesis[chunk.hyp_start_idx : chunk.hyp_end_idx]
        )
    ]
