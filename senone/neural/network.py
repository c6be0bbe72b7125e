"""The acoustic network: convolutions, time-delay layers, factorised layers and recurrent ones, any of them absent."""

import math
from typing import Literal

import torch
from pydantic import PositiveInt
from torch import Tensor, nn

from senone.neural.layers import Bottleneck, Convolutions, Factorised, TimeDelay, drop_units, recur
from senone.neural.settings import Activation, Contexts
from senone.settings import Settings

_SQUASHES = {"sigmoid": torch.sigmoid, "tanh": torch.tanh}
_RUN_UP = 8  # Outputs that a recurrent layer reads before the first that counts.


class Architecture(Settings):
    """All that is needed to rebuild a network around its weights."""

    kind: Literal["tdnn"] = "tdnn"
    input_dim: PositiveInt
    num_targets: PositiveInt
    contexts: Contexts
    width: PositiveInt
    activation: Activation
    batch_norm: bool
    subsampling: PositiveInt = 1
    channels: int = 0  # Of the first convolution. 0: there are none.
    bands: tuple[int, int] = (0, 0)  # The columns that they convolve.
    factorised: tuple[int, ...] = ()
    recurrent: int = 0
    bidirectional: bool = False


class Network(nn.Module):
    """Frames to logits. It pads nothing: the input holds `context` more frames, before and after, than the output."""

    def __init__(self, architecture: Architecture) -> None:
        super().__init__()
        self.architecture = plan = architecture
        width, dim, bottleneck = plan.width, plan.input_dim, max(plan.width // 4, 1)
        self.convolutions = None
        if plan.channels:
            self.convolutions = Convolutions(dim, range(*plan.bands), plan.channels, plan.subsampling)
            dim = self.convolutions.output_dim
        self.layers = nn.ModuleList(
            TimeDelay(offsets, width if index else dim, width) for index, offsets in enumerate(plan.contexts)
        )
        self.norms = nn.ModuleList(nn.BatchNorm1d(width) if plan.batch_norm else nn.Identity() for _ in plan.contexts)
        self.factorised = nn.ModuleList(Factorised(n, width, bottleneck, plan.batch_norm) for n in plan.factorised)
        self.recurrent = nn.ModuleList(
            nn.LSTM(width, width // (1 + plan.bidirectional), bidirectional=plan.bidirectional)
            for _ in range(plan.recurrent)
        )
        self.narrow = Bottleneck((0,), width, 2 * bottleneck, plan.batch_norm) if plan.factorised else nn.Identity()
        self.output = TimeDelay((0,), 2 * bottleneck if plan.factorised else width, plan.num_targets)

        self._run_up = (_RUN_UP * bool(plan.recurrent), _RUN_UP * plan.bidirectional)
        reach = (self.convolutions.reach if self.convolutions else 0) + plan.subsampling * sum(plan.factorised)
        self._first = sum(offsets[0] for offsets in plan.contexts) - reach - plan.subsampling * self._run_up[0]
        self._last = sum(offsets[-1] for offsets in plan.contexts) + reach + plan.subsampling * self._run_up[1]
        self.context = (max(0, -self._first), max(0, self._last))

    def initialise(self, log_priors: Tensor, random: torch.Generator) -> None:
        """Random hidden layers, under an output layer that starts by predicting the priors."""
        plan = self.architecture
        gain = 1.0 if plan.batch_norm else {"relu": math.sqrt(2), "tanh": 1.0, "sigmoid": 4.0}[plan.activation]
        for name, tensor in self.named_parameters():
            if tensor.ndim > 1 and tensor is not self.output.weight:
                scale = gain if name.startswith("layers") else math.sqrt(2) if name.startswith("conv") else 1.0
                tensor.data.normal_(0, scale / math.sqrt(tensor[0].numel()), generator=random)
            elif "bias" in name:
                tensor.data.zero_()
        assert self.output.bias is not None
        self.output.bias.data.copy_(log_priors)

    def steps(self, output_step: int) -> list[int]:
        """How far apart the frames of each time-delay layer may lie, when every `output_step`-th output is wanted."""
        steps = [output_step]
        for offsets in reversed(self.architecture.contexts[1:]):
            steps.insert(0, math.gcd(steps[0], *(offset - offsets[0] for offset in offsets)))
        return steps

    def forward(
        self, frames: Tensor, step: int | None = None, dropout: float = 0.0, random: torch.Generator | None = None
    ) -> Tensor:
        """(chunks, before + times + after, input_dim) to (chunks, ceil(times / step), num_targets).

        The step is the subsampling. Only a network of time-delay layers alone can take another.
        """
        (before, after), step = self.context, step or self.architecture.subsampling
        hidden = frames[:, before + self._first : frames.shape[1] - after + self._last].transpose(0, 1)
        steps, squash = [1, *self.steps(step)], _SQUASHES.get(self.architecture.activation)
        if self.convolutions:
            hidden, steps = self.convolutions(hidden), [step] * len(steps)
        for layer, norm, input_step, output_step in zip(self.layers, self.norms, steps, steps[1:], strict=False):
            hidden = layer(hidden, input_step, output_step, relu=squash is None)
            hidden = norm((squash(hidden) if squash else hidden).flatten(0, 1)).view_as(hidden)
            hidden = drop_units(hidden, 0 if self.factorised else dropout, random)
        for layer in self.factorised:
            hidden = layer(hidden, dropout, random)
        for layer in self.recurrent:
            assert isinstance(layer, nn.LSTM)
            hidden = hidden + drop_units(recur(layer, hidden)[0], dropout, random)
        if self.recurrent:
            hidden = hidden[self._run_up[0] : len(hidden) - self._run_up[1]]
        return self.output(self.narrow(hidden)).transpose(0, 1)
