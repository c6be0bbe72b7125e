"""Settings of the i-vector extractor."""

from senone.settings import Settings


class IvectorSettings(Settings):
    """Settings of the i-vector extractor."""
