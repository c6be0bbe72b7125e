"""Settings of sequence training from lattices."""

from pydantic import Field, PositiveFloat, PositiveInt

from senone.neural.settings import TrainingSettings
from senone.search.settings import Beams
from senone.settings import Settings


class DenominatorSettings(Beams):
    """The search of the training data for what a model confuses with the transcripts."""

    lm_weight: float = Field(default=20, gt=0)
    """What acoustic costs are divided by, in the search and in the objectives."""
    beam: float = Field(default=9, gt=0)
    """Drop paths this much worse than the best."""
    min_active: int = Field(default=30, ge=1)
    """Keep at least this many states, whatever the beam."""
    max_active: int = Field(default=1000, ge=1)
    """Keep at most this many states."""
    lattice_beam: float = Field(default=5, gt=0)
    """Keep paths within this of the best in the lattice."""


class BaumWelchSettings(Settings):
    """Extended Baum-Welch, which refines a GMM."""

    iterations: PositiveInt = 4
    """Passes over the lattices."""
    damping: PositiveFloat = 2
    """Povey's E: a Gaussian is held in place by this many times the frames that it wrongly claims."""
    prior_frames: float = Field(default=100, ge=0)
    """I-smoothing: frames' worth of its maximum-likelihood estimate that each Gaussian is smoothed with."""


class RefinementSettings(TrainingSettings):
    """Further training of a network, with the augmentation and dropout of its own section."""

    epochs: PositiveInt = 3
    """Passes over the lattices."""
    learning_rate: PositiveFloat = 0.0002
    """The peak, reached after the warm-up. It then falls linearly."""
    patience: PositiveInt | None = None
    """Halve the learning rate after this many epochs without a new best held-out accuracy. Empty: never."""
    weight_decay: float = Field(default=0, ge=0)
    """Shrinks the weight matrices by this times the learning rate in each update."""
    averaging: float = Field(default=0.3, ge=0, le=0.5)
    """The model is an average of the weights over about this last share of training. 0: the last weights."""
    batch_frames: PositiveInt = 2000
    """Frames in an average update. Utterances are never cut."""
    frame_smoothing: float = Field(default=0.1, ge=0)
    """The weight of the cross-entropy with the reference, which holds the senones that the lattices lack in place."""


class SequenceSettings(Settings):
    """Settings of sequence training from lattices."""

    boost: float = Field(default=0.2, ge=0, le=10)
    """Boosted MMI adds this to a path's log probability for each frame in a wrong senone. 0 is plain MMI."""
    lattices: DenominatorSettings = DenominatorSettings()
    """The lattices of the training data."""
    gmm: BaumWelchSettings = BaumWelchSettings()
    """Refining a GMM."""
    network: RefinementSettings = RefinementSettings()
    """Refining a network."""
