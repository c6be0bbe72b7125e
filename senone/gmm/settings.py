"""Settings of the GMM-HMM systems."""

from typing import Literal, Self

from pydantic import Field, model_validator

from senone.settings import Settings

Transform = Literal["deltas", "lda", "previous"]
Adaptation = Literal["none", "vtln", "fmllr"]


class GmmSettings(Settings):
    """One stage of Viterbi training. Sizes left empty follow the amount of speech."""

    context: Literal["monophone", "triphone"] = "triphone"
    """Whether a decision tree ties the states of triphones."""
    senones: int | None = Field(default=None, ge=1)
    """Most leaves of the tree."""
    gaussians: int | None = Field(default=None, ge=1)
    """Most Gaussians, over all senones."""
    covariance: Literal["spherical", "diagonal", "full"] = "diagonal"
    """The form of each Gaussian's covariance."""
    transform: Transform = "deltas"
    """Deltas, spliced frames through LDA and MLLT, or whatever the system before this one uses."""
    delta_order: int = Field(default=2, ge=0, le=4)
    """For `deltas`."""
    splice: int = Field(default=4, ge=0, le=20)
    """Frames on each side, for `lda`."""
    dimension: int = Field(default=40, ge=1)
    """What LDA keeps."""
    adaptation: Adaptation = "none"
    """A transform for each speaker, in training and between two passes of decoding."""
    iterations: int = Field(default=16, ge=1)
    """Passes over the data."""
    realign_every: int = Field(default=5, ge=1)
    """Iterations between realignments."""
    max_hours: float | None = Field(default=None, gt=0)
    """Train on this much speech, the shortest utterances first. All of it is aligned at the end."""
    min_senone_frames: float = Field(default=100, ge=1)
    """The tree makes no leaf with fewer frames."""
    min_gaussian_frames: float = Field(default=20, ge=1)
    """A senone has at most one Gaussian for this many frames."""
    variance_floor: float = Field(default=0.01, gt=0)
    """The least variance, as a share of the variance of all frames."""
    variance_prior_frames: float = Field(default=10, ge=0)
    """Frames' worth of its senone's variance that each Gaussian's is smoothed with."""
    beam: float = Field(default=10, gt=0)
    """Alignment beam. An utterance that fails is retried with 4 times this, then 16 times."""
    max_unaligned: float = Field(default=0.2, ge=0, le=1)
    """The run stops when a larger share of the utterances cannot be aligned."""
    learn_pronunciations: bool = True
    """Decode with the pronunciation and silence probabilities of the final alignment."""

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.adaptation == "vtln" and self.transform != "deltas":
            raise ValueError("adaptation vtln warps cepstra, so it needs transform deltas")
        return self


class MonoSettings(GmmSettings):
    """Monophones, from a flat start."""

    context: Literal["monophone"] = "monophone"
    """A tree needs alignments, which a flat start lacks."""
    transform: Literal["deltas"] = "deltas"
    """LDA needs alignments, which a flat start lacks."""
    states: int = Field(default=3, ge=1, le=8)
    """States in each phone's HMM. Later systems keep this number."""
    iterations: int = Field(default=24, ge=1)
    """Passes over the data."""
    realign_every: int = Field(default=3, ge=1)
    """Iterations between realignments, after a first third in which each one realigns."""
    max_hours: float | None = Field(default=0.75, gt=0)
    """Train on this much speech, the shortest utterances first. All of it is aligned at the end."""


class LdaSettings(GmmSettings):
    """Triphones on spliced frames, through LDA and MLLT."""

    transform: Transform = "lda"
    """Deltas, spliced frames through LDA and MLLT, or whatever the system before this one uses."""


class SatSettings(GmmSettings):
    """Speaker-adaptive training."""

    transform: Transform = "previous"
    """Deltas, spliced frames through LDA and MLLT, or whatever the system before this one uses."""
    adaptation: Adaptation = "fmllr"
    """A transform for each speaker, in training and between two passes of decoding."""
