"""Settings of what is done with lattices."""

from pathlib import Path
from typing import Literal

from pydantic import Field

from senone.settings import Settings


class DecisionSettings(Settings):
    """How a lattice becomes words."""

    rule: Literal["best_path", "mbr"] = "mbr"
    """The likeliest sentence, or minimum Bayes risk: the one with the fewest expected word errors."""


class NeuralRescoringSettings(Settings):
    """How a system such as `sat+rnnlm` applies the neural language model to a lattice."""

    weight: float | None = Field(default=None, ge=0, le=1)
    """The neural model's share of each word's probability. Default: what gives the lowest perplexity on dev."""
    history_words: int = Field(default=4, ge=1, le=20)
    """Paths into a node that end in this many of the same words share one history."""
    max_histories: int = Field(default=8, ge=1, le=1000)
    """The most copies of a node. Further paths borrow the most similar history."""
    beam: float = Field(default=10, gt=0)
    """Drop paths this much worse than the best."""


class RescoringSettings(Settings):
    """The larger n-gram model of systems such as `sat+ngram` and `sat+rnnlm`."""

    arpa: Path | None = None
    """An ARPA file. Default: an unpruned model of `lm_text.txt`, or else of the transcripts."""
    order: int = Field(default=4, ge=1, le=9)
    """The order of the estimated model."""
    neural: NeuralRescoringSettings = NeuralRescoringSettings()
    """Mixing it with the neural language model."""


class CombinationSettings(Settings):
    """The system `combined`."""

    systems: tuple[str, ...] = ()
    """Its members, such as [sat, chain]. Default: the first pass of every other system that the run names."""
