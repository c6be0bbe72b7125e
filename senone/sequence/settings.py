"""Settings of sequence training from lattices."""

from senone.settings import Settings


class SequenceSettings(Settings):
    """Settings of sequence training from lattices."""
