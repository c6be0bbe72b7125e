"""Options of scoring."""

from pydantic import Field

from senone.settings import Settings


class EditCosts(Settings):
    """What a weighted alignment pays for each kind of error. The defaults are sclite's."""

    substitution: int = Field(default=4, ge=1, le=1000)
    """The cost of one word in place of another."""

    deletion: int = Field(default=3, ge=1, le=1000)
    """The cost of a reference word that the hypothesis lacks."""

    insertion: int = Field(default=3, ge=1, le=1000)
    """The cost of a hypothesis word that the reference lacks."""
