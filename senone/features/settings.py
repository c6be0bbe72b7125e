"""Settings of the front end."""

from typing import Literal, Self

from pydantic import Field, model_validator

from senone.settings import Settings


class FeatureSettings(Settings):
    """Raw features, as stored in Parquet. The defaults are Kaldi's."""

    kind: Literal["mfcc", "fbank"] = "mfcc"
    """Cepstra, or log mel filter banks."""
    mel_bins: int = Field(default=23, ge=3, le=256)
    """Number of triangular filters."""
    cepstra: int = Field(default=13, ge=1)
    """Number of cepstra kept, for `mfcc`."""
    energy: bool = False
    """Log energy as the first column: in place of the zeroth cepstrum, or before the filter banks."""
    pitch: bool = False
    """Three more columns: voicing, normalised log pitch and its change."""
    frame_length: float = Field(default=0.025, ge=0.005, le=0.2)
    """Seconds in a frame."""
    frame_shift: float = Field(default=0.01, ge=0.002, le=0.1)
    """Seconds between frames."""
    low_hz: float = Field(default=20, ge=0)
    """Lower edge of the filters."""
    high_hz: float | None = Field(default=None, gt=0)
    """Upper edge of the filters. Default, and at most: half the sample rate."""
    dither: float = Field(default=1, ge=0)
    """Size of a fixed noise, in 16-bit steps, that keeps digital silence from having no variance."""

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.kind == "mfcc" and self.cepstra > self.mel_bins:
            raise ValueError("cepstra cannot exceed mel_bins")
        if self.high_hz is not None and self.high_hz <= self.low_hz:
            raise ValueError("high_hz must lie above low_hz")
        return self

    @property
    def dimension(self) -> int:
        return (self.cepstra if self.kind == "mfcc" else self.mel_bins + self.energy) + 3 * self.pitch


class FilterBankSettings(FeatureSettings):
    """Raw features for networks: 40 log mel filter banks and energy."""

    kind: Literal["mfcc", "fbank"] = "fbank"
    """Cepstra, or log mel filter banks."""
    mel_bins: int = Field(default=40, ge=3, le=256)
    """Number of triangular filters."""
    energy: bool = True
    """Log energy as the first column: in place of the zeroth cepstrum, or before the filter banks."""


class CmvnSettings(Settings):
    """Mean and variance normalisation. Global statistics come from train alone."""

    scope: Literal["speaker", "utterance", "global"] = "speaker"
    """Whose mean is removed. An utterance with no named speaker is its own speaker."""
    variance: bool = False
    """Scale by the scope's variance too. Otherwise the training set's variance is used."""
    prior_frames: float = Field(default=20, ge=0)
    """How strongly the mean of a little speech is pulled toward the training set's: the frames in one independent
    observation. With 0 it is the plain mean."""
