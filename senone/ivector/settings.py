"""Settings of the i-vector extractor."""

from pydantic import Field

from senone.settings import Settings


class IvectorSettings(Settings):
    """The background model and the extractor. Sizes left empty follow the amount of speech and of speakers."""

    gaussians: int | None = Field(default=None, ge=1, le=2048)
    """Most Gaussians of the background model."""
    dimension: int | None = Field(default=None, ge=1, le=200)
    """Numbers in an i-vector."""
    iterations: int = Field(default=8, ge=1)
    """Passes of the extractor's EM."""
    posterior_scale: float = Field(default=0.1, gt=0, le=1)
    """What a frame counts for, as neighbours are far from independent. Less pulls i-vectors toward zero."""
    ceiling_frames: int = Field(default=1000, ge=1)
    """More speech than this makes an i-vector steadier, but no larger."""
    pseudo_speaker_frames: int = Field(default=3000, ge=1)
    """Training deals each speaker's utterances into groups of up to about this length, each with its own i-vector."""
    max_hours: float = Field(default=50, gt=0)
    """The extractor is trained on a sample of about this much speech, if there is more."""
