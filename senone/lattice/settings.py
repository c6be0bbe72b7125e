"""Settings of what is done with lattices."""

from pathlib import Path
from typing import Literal

from pydantic import Field

from senone.settings import Settings


class DecisionSettings(Settings):
    """How a lattice becomes words."""

    rule: Literal["best_path", "mbr"] = "mbr"
    """The likeliest sentence, or minimum Bayes risk: the one with the fewest expected word errors."""


class RescoringSettings(Settings):
    """The larger n-gram model of a system such as `sat+ngram`."""

    arpa: Path | None = None
    """An ARPA file. Default: an unpruned model of `lm_text.txt`, or else of the transcripts."""
    order: int = Field(default=4, ge=1, le=9)
    """The order of the estimated model."""


class CombinationSettings(Settings):
    """The system `combined`."""
