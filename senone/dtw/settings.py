"""Settings of template matching."""

from senone.settings import Settings


class DtwSettings(Settings):
    """The system `dtw`."""
