"""The layers of the networks. Each maps (chunks, times, dim) to the same axes, and pads nothing in time."""

import torch
from torch import Tensor, nn

from senone.neural.device import prefer_fast_products

prefer_fast_products()

_BYPASS = 0.75


class TimeDelay(nn.Module):
    """An affine map of the frames at some offsets."""

    def __init__(self, offsets: tuple[int, ...], input_dim: int, output_dim: int, bias: bool = True) -> None:
        super().__init__()
        self.delays = [offset - offsets[0] for offset in offsets]
        self.weight = nn.Parameter(torch.zeros(output_dim, len(offsets), input_dim))
        self.bias = nn.Parameter(torch.zeros(output_dim)) if bias else None

    def forward(self, inputs: Tensor, input_step: int = 1, output_step: int = 1) -> Tensor:
        """Times lie the given steps apart."""
        stride = output_step // input_step
        rows = [delay // input_step for delay in self.delays]
        if inputs.is_cuda or len(set(map(int.__sub__, rows[1:], rows))) > 1:
            end = inputs.shape[1] - rows[-1]
            spliced = torch.cat([inputs[:, row : end + row : stride] for row in rows], dim=2)
            return nn.functional.linear(spliced, self.weight.flatten(1), self.bias)
        # Evenly spaced offsets are a convolution, which copies no frame. Chunks are the rows of one image, and the
        # dilation across them changes no number: it makes torch choose oneDNN, backward too, even on one thread.
        image, kernel = inputs.contiguous()[None].permute(0, 3, 1, 2), self.weight[:, None].permute(0, 3, 1, 2)
        dilation = (2, rows[1] if len(rows) > 1 else 1)
        return nn.functional.conv2d(image, kernel, self.bias, (1, stride), dilation=dilation).permute(0, 2, 3, 1)[0]


class Factorised(nn.Module):
    """A layer through a narrow linear bottleneck, which looks back on its way in and ahead on its way out."""

    def __init__(self, stride: int, width: int, bottleneck: int) -> None:
        super().__init__()
        self.stride = stride
        self.narrow = TimeDelay(tuple(sorted({-stride, 0})), width, bottleneck, bias=False)
        self.widen = TimeDelay(tuple(sorted({0, stride})), bottleneck, width)

    def forward(self, inputs: Tensor) -> Tensor:
        return self.widen(self.narrow(inputs))

    def skip(self, inputs: Tensor, outputs: Tensor) -> Tensor:
        return torch.add(outputs, inputs[:, self.stride : inputs.shape[1] - self.stride], alpha=_BYPASS)


class Convolutions(nn.Module):
    """Two convolutions over time and frequency. Columns that are no mel band go around them."""

    def __init__(self, input_dim: int, bands: range, channels: int, subsampling: int) -> None:
        super().__init__()
        self.bands, self.subsampling = bands, subsampling
        self.reach = 2 + subsampling  # Frames to either side.
        self.first = nn.Conv2d(1, channels, 5, stride=(subsampling, 2), padding=(0, 2))
        self.second = nn.Conv2d(channels, 2 * channels, 3, stride=(1, 2), padding=(0, 1))
        self.output_dim = 2 * channels * -(-len(bands) // 4) + input_dim - len(bands)

    def forward(self, frames: Tensor) -> Tensor:
        """The output is subsampled."""
        image = frames[:, None, :, self.bands.start : self.bands.stop]
        hidden = self.first(image).contiguous(memory_format=torch.channels_last).relu_()
        hidden = self.second(hidden).relu_().permute(0, 2, 3, 1).flatten(2)
        centres = frames[:, self.reach : frames.shape[1] - self.reach : self.subsampling]
        others = (centres[:, :, : self.bands.start], centres[:, :, self.bands.stop :])
        return torch.cat([hidden, *(each.to(hidden.dtype) for each in others)], dim=2)


def drop_units(hidden: Tensor, share: float, random: torch.Generator | None) -> Tensor:
    """One mask a chunk: a unit dropped at one frame only could be guessed from its neighbours."""
    if not share:
        return hidden
    kept = torch.rand(len(hidden), 1, hidden.shape[2], generator=random, device=hidden.device) >= share
    return hidden * (kept.to(hidden.dtype) / (1 - share))
