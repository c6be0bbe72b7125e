"""Options of the networks and their training."""

from typing import Literal

from pydantic import Field, PositiveFloat, PositiveInt, field_validator

from senone.settings import Settings

Activation = Literal["relu", "sigmoid", "tanh"]
DeviceName = Literal["auto", "cpu", "cuda"]
Contexts = tuple[tuple[int, ...], ...]
MAX_OFFSET = 100


class AugmentationSettings(Settings):
    """Distortions drawn afresh for each training chunk. Zero turns one off. Features have about unit variance."""

    bands: int = Field(default=40, ge=0)
    """How many columns after the first (the energy) are mel bands. 0 for features that are not a spectrum."""
    gain: float = Field(default=0.2, ge=0)
    """Standard deviation of an offset shared by the energy and all bands."""
    channel: float = Field(default=0.15, ge=0)
    """Standard deviation of a smooth offset across the bands: a microphone, or a poorly estimated mean."""
    warp: float = Field(default=1.0, ge=0)
    """The largest shift along the frequency axis, in bands, as from a longer or shorter vocal tract."""
    tempo: float = Field(default=0.15, ge=0, le=0.5)
    """The largest relative change of speaking rate."""
    frequency_mask: int = Field(default=3, ge=0)
    """The widest run of bands that is blanked."""
    time_mask: int = Field(default=2, ge=0)
    """The longest run of frames that is blanked."""


class NeuralSettings(Settings):
    """What all networks share. A size left unset follows the amount of training data."""

    targets: Literal["senones", "phones"] = "senones"
    """What the network predicts: tied states, or one state a phone."""
    width: PositiveInt | None = None
    """Units in each hidden layer."""
    activation: Activation = "relu"
    """The hidden layers' non-linearity."""
    batch_norm: bool = True
    """Normalise the output of each hidden layer."""
    dropout: float = Field(default=0.02, ge=0, lt=1)
    """The share of hidden units dropped, each for a whole chunk."""
    epochs: PositiveInt | None = None
    """Passes over the training data."""
    frame_step: int = Field(default=3, ge=1, le=10)
    """Train on every n-th frame, other ones in each epoch. Neighbours teach nearly the same; all frames are scored."""
    chunk_targets: PositiveInt | None = None
    """Targets in a chunk: a stretch of speech that shares its lower layers' work and its augmentation."""
    batch_targets: PositiveInt | None = None
    """Targets in one update."""
    optimizer: Literal["adamw", "sgd"] = "adamw"
    """Plain `sgd` needs a learning rate about a hundred times higher."""
    learning_rate: PositiveFloat = 0.006
    """The peak, reached after the warm-up. It then falls linearly."""
    warm_up: float = Field(default=0.05, ge=0, lt=1)
    """The share of training over which the learning rate rises."""
    patience: PositiveInt = 2
    """Halve the learning rate after this many epochs without a new best held-out accuracy."""
    weight_decay: float = Field(default=0.05, ge=0)
    """Shrinks the weight matrices by this times the learning rate in each update."""
    averaging: float = Field(default=0.1, ge=0, le=0.5)
    """The model is an average of the weights over about this last share of training. 0: the last weights."""
    held_out: float = Field(default=0.04, gt=0, le=0.5)
    """The share of the training data that steers the learning rate instead, up to ten minutes."""
    augmentation: AugmentationSettings = AugmentationSettings()
    """Distortions of the training features."""
    seed: int = Field(default=0, ge=0)
    """Decides the initial weights, the order of the data, augmentation and dropout."""
    device: DeviceName = "auto"
    """Where to train. `auto` takes a GPU if this build of torch can drive it."""

    def layer_contexts(self) -> Contexts:
        """For each hidden layer, the frame offsets that it reads from the layer below."""
        raise NotImplementedError


class DnnSettings(NeuralSettings):
    """A feed-forward network on spliced frames."""

    spliced_frames: int = Field(default=21, ge=1, le=2 * MAX_OFFSET + 1)
    """How many frames the network sees, centred on the one that it classifies."""
    layers: PositiveInt = 3
    """Hidden layers."""

    @field_validator("spliced_frames")
    @classmethod
    def _has_a_centre(cls, frames: int) -> int:
        if frames % 2 == 0:
            raise ValueError("must be odd: the frame itself and as many on each side")
        return frames

    def layer_contexts(self) -> Contexts:
        reach = self.spliced_frames // 2
        return (tuple(range(-reach, reach + 1)),) + ((0,),) * (self.layers - 1)


class TdnnSettings(NeuralSettings):
    """A time-delay network. The default is the sub-sampled one of Peddinti, Povey and Khudanpur (2015)."""

    contexts: Contexts = ((-2, -1, 0, 1, 2), (-1, 2), (-3, 3), (-7, 2), (0,))
    """For each hidden layer, every frame offset that it reads. Waibel's is [[-1, 0, 1], [-2, -1, 0, 1, 2]]."""

    @field_validator("contexts")
    @classmethod
    def _are_offsets(cls, contexts: Contexts) -> Contexts:
        if not contexts or not all(contexts):
            raise ValueError("needs at least one layer, and at least one offset in each")
        for offsets in contexts:
            if len(set(offsets)) < len(offsets):
                raise ValueError(f"{list(offsets)} repeats an offset")
            if max(map(abs, offsets)) > MAX_OFFSET:
                raise ValueError(f"{list(offsets)} reaches further than {MAX_OFFSET} frames")
        return tuple(tuple(sorted(offsets)) for offsets in contexts)

    def layer_contexts(self) -> Contexts:
        return self.contexts
