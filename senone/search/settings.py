"""Settings of the search."""

from typing import Literal

from pydantic import Field

from senone.settings import Settings


class Beams(Settings):
    """How much a search prunes. Beams are costs, with acoustic costs divided by the search's LM weight."""

    beam: float = Field(default=12, gt=0)
    """Drop paths this much worse than the best."""
    min_active: int = Field(default=300, ge=1)
    """Keep at least this many states, whatever the beam. This makes the search of a small graph nearly exact."""
    max_active: int = Field(default=3000, ge=1)
    """Keep at most this many states. k2 keeps no more than 100,000."""
    lattice_beam: float = Field(default=5, ge=0)
    """Keep paths within this of the best in the lattice."""


class FirstPassBeams(Beams):
    """Narrow beams, for the best path alone."""

    beam: float = Field(default=8.5, gt=0)
    """Drop paths this much worse than the best."""
    min_active: int = Field(default=30, ge=1)
    """Keep at least this many states, whatever the beam."""
    max_active: int = Field(default=250, ge=1)
    """Keep at most this many states."""
    lattice_beam: float = Field(default=0, ge=0, le=0)
    """There is no lattice."""


class SearchSettings(Beams):
    """Decoding."""

    engine: Literal["auto", "k2", "native"] = "auto"
    """`auto` is k2 where it is installed."""
    lm_weight: float = Field(default=15, gt=0)
    """What acoustic costs are divided by during the search. The weight that picks the words is chosen on dev."""
    first_pass: FirstPassBeams = FirstPassBeams()
    """The cheap search, always native, whose hypotheses adapt a model to a speaker."""
    adaptation_passes: int = Field(default=2, ge=1)
    """Cheap searches before the final one, for an adapted model. Each uses the transform that the last one gave."""
