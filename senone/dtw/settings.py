"""Settings of template matching."""

from typing import Literal, Self

from pydantic import Field, field_validator, model_validator

from senone.settings import Settings

Distance = Literal["euclidean", "sqeuclidean", "cityblock", "cosine"]
Steps = Literal["symmetric", "asymmetric", "plain", "skipping"]
Window = Literal["none", "band", "widened_band", "itakura"]


class Warping(Settings):
    """How two sequences may be matched, and what a match costs."""

    distance: Distance = "euclidean"
    """Between two frames."""
    steps: Steps = "symmetric"
    """Sakoe and Chiba's `symmetric` or `asymmetric` weights; `plain`, where each matched pair counts once; or
    `skipping`, where each frame of the query advances the template by 0, 1 or 2."""
    slope: float = 0
    """Their slope constraint P, which is 0, 0.5, 1 or 2: the diagonal steps that must go with each straight one."""
    window: Window = "none"
    """Sakoe and Chiba's `band`, the same widened by the difference in length, or Itakura's parallelogram."""
    band: int = Field(default=15, ge=0, le=10**9)
    """The frames by which a path may stray from the diagonal, in either kind of band."""

    @field_validator("slope")
    @classmethod
    def _check_slope(cls, slope: float) -> float:
        if slope not in (0, 0.5, 1, 2):
            raise ValueError("the slope constraint is 0, 0.5, 1 or 2")
        return slope

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.steps == "skipping" and self.slope:
            raise ValueError("skipping steps take no slope constraint")
        return self


class OnePassSettings(Settings):
    """The search for connected words. Its costs count in mean distances between two frames of the templates."""

    warp_penalty: float = Field(default=0.1, ge=0, le=100)
    """The cost of staying on a template's frame, or of skipping one."""
    word_penalty: float = Field(default=0, ge=-100, le=100)
    """The cost of a word."""
    lm_weight: float = Field(default=0.2, ge=0, le=100)
    """The cost of one nat of the language model or grammar."""
    beam: float = Field(default=6, gt=0, le=1e5)
    """Drop paths this much worse than the best."""


class DtwSettings(Warping):
    """The system `dtw`. Steps and windows are for isolated words: the one-pass search always skips."""

    distance: Distance = "cosine"
    """Between two frames."""
    connected: bool | None = None
    """Whether an utterance may have several words. Default: if one in train or dev has."""
    examples: int | None = Field(default=None, ge=1)
    """The most templates of one word. Default: as many as `max_frames` allows."""
    max_frames: int = Field(default=120_000, ge=100, le=5_000_000)
    """Of all templates together, before any are left out by `frame_step`. Decoding time is proportional to it."""
    frame_step: int | None = Field(default=None, ge=1, le=4)
    """Match every frame of this many. Default: 1 for recordings of one word, and 2 with the aligner."""
    aligner: Literal["mono", "tri", "lda", "sat"] = "lda"
    """The system that cuts out the words, if a transcript has several. Templates take its LDA, if it has one."""
    delta_weight: float = Field(default=1.5, ge=0, le=100)
    """Without LDA, frames are normalised features and this many times their deltas."""
    one_pass: OnePassSettings = OnePassSettings()
    """Connected words."""
