"""The time-delay network. A feed-forward one is the case where only the first layer looks at other frames."""

import math
from typing import Literal

import torch
from pydantic import PositiveInt
from torch import Tensor, nn

from senone.neural.settings import Activation, Contexts
from senone.settings import Settings

_ACTIVATIONS = {"relu": torch.relu, "sigmoid": torch.sigmoid, "tanh": torch.tanh}
_HAS_ONEDNN = torch.backends.mkldnn.is_available()


class Architecture(Settings):
    """All that is needed to rebuild a network around its weights."""

    kind: Literal["tdnn"] = "tdnn"
    input_dim: PositiveInt
    num_targets: PositiveInt
    contexts: Contexts
    width: PositiveInt
    activation: Activation
    batch_norm: bool


class TimeDelay(nn.Module):
    """An affine map of the frames at some offsets."""

    def __init__(self, offsets: tuple[int, ...], input_dim: int, output_dim: int) -> None:
        super().__init__()
        self.delays = [offset - offsets[0] for offset in offsets]
        self.weight = nn.Parameter(torch.zeros(output_dim, len(offsets), input_dim))
        self.bias = nn.Parameter(torch.zeros(output_dim))

    def forward(self, inputs: Tensor, input_step: int = 1, output_step: int = 1) -> Tensor:
        """(chunks, times, input_dim) to (chunks, fewer times, output_dim); times lie the given steps apart."""
        stride = output_step // input_step
        rows = [delay // input_step for delay in self.delays]
        end = inputs.shape[1] - rows[-1]
        if len(rows) > 1 and rows[-1] == len(rows) - 1:
            spliced = inputs.flatten(1).unfold(1, len(rows) * inputs.shape[2], stride * inputs.shape[2])
        elif len(rows) > 1:
            spliced = torch.cat([inputs[:, row : end + row : stride] for row in rows], dim=2)
        else:
            spliced = inputs[:, ::stride] if stride > 1 else inputs
        return _affine(spliced, self.weight.flatten(1), self.bias)


def _affine(inputs: Tensor, weight: Tensor, bias: Tensor) -> Tensor:
    """`linear`, as a 1x1 convolution on the CPU: torch's own product (MKL) is 2 to 3 times slower on AMD cores."""
    if inputs.is_cuda or not _HAS_ONEDNN:
        return nn.functional.linear(inputs, weight, bias)
    image = inputs.contiguous().view(1, 1, -1, inputs.shape[-1]).permute(0, 3, 1, 2)
    # The dilation changes no number. It makes torch choose oneDNN, backward too, even on one thread.
    outputs = nn.functional.conv2d(image, weight[:, :, None, None], bias, dilation=(2, 1))
    return outputs.permute(0, 2, 3, 1).reshape(*inputs.shape[:-1], -1)


class Network(nn.Module):
    """Frames to logits. It pads nothing: the input holds `context` more frames, before and after, than the output."""

    def __init__(self, architecture: Architecture) -> None:
        super().__init__()
        self.architecture = architecture
        contexts, width = architecture.contexts, architecture.width
        self.layers = nn.ModuleList(
            TimeDelay(offsets, width if index else architecture.input_dim, width)
            for index, offsets in enumerate(contexts)
        )
        self.norms = nn.ModuleList(
            nn.BatchNorm1d(width) if architecture.batch_norm else nn.Identity() for _ in contexts
        )
        self.output = TimeDelay((0,), width, architecture.num_targets)
        self._first = sum(offsets[0] for offsets in contexts)
        self._last = sum(offsets[-1] for offsets in contexts)
        self.context = (max(0, -self._first), max(0, self._last))

    def initialise(self, log_priors: Tensor, random: torch.Generator) -> None:
        """Random hidden layers, under an output layer that starts by predicting the priors."""
        gain = {"relu": math.sqrt(2), "tanh": 1.0, "sigmoid": 4.0}[self.architecture.activation]
        for name, weight in self.layers.named_parameters():
            if name.endswith("weight"):
                scale = (1.0 if self.architecture.batch_norm else gain) / math.sqrt(weight[0].numel())
                weight.data.normal_(0, scale, generator=random)
        self.output.bias.data.copy_(log_priors)

    def steps(self, output_step: int) -> list[int]:
        """How far apart the frames of each hidden layer may lie, when only every `output_step`-th output is wanted."""
        steps = [output_step]
        for offsets in reversed(self.architecture.contexts[1:]):
            steps.insert(0, math.gcd(steps[0], *(offset - offsets[0] for offset in offsets)))
        return steps

    def forward(
        self, frames: Tensor, step: int = 1, dropout: float = 0.0, random: torch.Generator | None = None
    ) -> Tensor:
        """(chunks, before + times + after, input_dim) to (chunks, ceil(times / step), num_targets)."""
        before, after = self.context
        hidden = frames[:, before + self._first : frames.shape[1] - after + self._last]
        activation = _ACTIVATIONS[self.architecture.activation]
        steps = self.steps(step)
        for layer, norm, input_step, output_step in zip(self.layers, self.norms, [1, *steps], steps, strict=False):
            hidden = activation(layer(hidden, input_step, output_step))
            hidden = norm(hidden.flatten(0, 1)).view_as(hidden)
            if dropout:
                # One mask a chunk: a unit dropped at one frame only could be guessed from its neighbours.
                kept = torch.rand(len(hidden), 1, hidden.shape[2], generator=random, device=hidden.device) >= dropout
                hidden = hidden * (kept.to(hidden.dtype) / (1 - dropout))
        return self.output(hidden)
