"""Whether one system is really better than another on the same utterances."""

import numpy as np
from pydantic import BaseModel, ConfigDict

from senone.scoring.bootstrap import bootstrap_interval
from senone.scoring.errors import Transcripts, align_all, utterance_errors
from senone.scoring.settings import EditCosts

_SHUFFLES = 20_000


class Comparison(BaseModel):
    model_config = ConfigDict(frozen=True)

    difference: float  # The first system's error rate less the second's
    interval: tuple[float, float]  # 95%, of the difference
    p_value: float  # How often two equally good systems would differ this much, either way


def compare(
    references: Transcripts, first: Transcripts, second: Transcripts, costs: EditCosts | None = None
) -> Comparison:
    """A paired permutation test, which swaps the two systems' hypotheses of each utterance at random."""
    ones, others = (utterance_errors(align_all(references, system, costs)).values() for system in (first, second))
    differences = np.array([one.errors - other.errors for one, other in zip(ones, others, strict=True)], dtype=int)
    words = np.array([one.words for one in ones], dtype=int)

    sizes, tallies = np.unique(np.abs(differences), return_counts=True)
    swapped = np.random.default_rng(0).binomial(tallies, 0.5, size=(_SHUFFLES, len(tallies)))
    as_large = np.count_nonzero(np.abs((tallies - 2 * swapped) @ sizes) >= abs(differences.sum()))
    return Comparison(
        difference=differences.sum() / max(words.sum(), 1),
        interval=bootstrap_interval(differences, words),
        p_value=(as_large + 1) / (_SHUFFLES + 1),
    )
