"""Settings of the neural language model."""

from senone.settings import Settings


class RnnLmSettings(Settings):
    """Settings of the neural language model."""
