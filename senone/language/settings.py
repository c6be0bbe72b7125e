"""Options of the language models that Senone estimates."""

from pydantic import Field

from senone.settings import Settings


class NgramSettings(Settings):
    """A modified Kneser-Ney model of some text."""

    order: int = Field(default=3, ge=1, le=9)
    """Words in the longest n-gram."""

    phone_order: int = Field(default=2, ge=1, le=9)
    """The same with `unit=phone`."""

    max_ngrams: int | None = Field(default=300_000, ge=0)
    """Prune to at most this many n-grams of two words or more; null keeps them all."""
