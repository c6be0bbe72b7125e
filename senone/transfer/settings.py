"""Settings of `senone train --from MODEL`."""

from pathlib import Path
from typing import Literal

from pydantic import Field, PositiveInt

from senone.settings import Settings


class AdaptSettings(Settings):
    """Adapting a finished model. It keeps its front end, sample rate, phones and tree."""

    model: Path | None = None
    """The model's folder, as `--from` gives it. The run then adapts this model instead of training new ones."""
    language: Literal["auto", "model", "corpus"] = "auto"
    """Whose language model to use. `auto` is the corpus's if it has one, or if the model lacks a fifth of its words."""
    iterations: PositiveInt = 3
    """For a GMM: how often the speech is aligned and the Gaussians estimated."""
    prior_frames: float = Field(default=10, gt=0)
    """For a GMM: how many new frames weigh as much as an old Gaussian."""
    mllr: bool = True
    """For a GMM: first move all means by one transform, which also reaches the sounds that the new speech lacks."""
    epochs: PositiveInt | None = None
    """For a network: passes over the new speech. Default: it follows the amount."""
    learning_rate_share: float = Field(default=0.5, gt=0, le=10)
    """For a network: its learning rate, as a share of the one in its own section of the recipe."""
