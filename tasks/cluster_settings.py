"""Where the workers come from."""

from senone.settings import Settings


class ClusterSettings(Settings):
    """No result depends on these."""
