"""The layers of the networks. Each maps (times, chunks, dim) to the same axes, and pads nothing in time.

Time comes first so that the frames at any offset are one block of memory, which a matrix product reads in place.
"""

from typing import Any

import torch
from torch import Tensor, nn

from senone.neural.device import prefer_fast_products

prefer_fast_products()

Memory = tuple[Tensor, Tensor]  # An LSTM's outputs and cells.

_NARROW_INPUT = 64  # Below this, copying frames side by side costs less than a product for each offset.
_PATCH_FRAMES, _PATCH_BANDS = 5, 6


class _DelayedProducts(torch.autograd.Function):
    """A sum of products with shifted inputs. Autograd would copy the whole input for each shift, both ways."""

    @staticmethod
    def forward(context: Any, inputs: Tensor, weight: Tensor, bias: Tensor | None, shifts: list[int]) -> Tensor:  # type: ignore[override]
        context.shifts, count = shifts, len(inputs) - shifts[-1]
        outputs = nn.functional.linear(inputs[:count], weight[:, 0], bias)
        inputs, weight = inputs.to(outputs.dtype), weight.to(outputs.dtype)  # Autocast passes over products in place.
        context.save_for_backward(inputs, weight)
        for index, shift in enumerate(shifts[1:], 1):
            outputs.addmm_(inputs[shift : shift + count], weight[:, index].T)
        return outputs

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor | None, ...]:  # type: ignore[override]
        (inputs, weight), count = context.saved_tensors, len(gradient)
        of_inputs = torch.empty_like(inputs)
        of_inputs[count:] = 0
        for index, shift in enumerate(context.shifts):
            of_inputs[shift : shift + count].addmm_(gradient, weight[:, index], beta=bool(index))
        of_weight = torch.stack([gradient.T @ inputs[shift : shift + count] for shift in context.shifts], dim=1)
        return of_inputs, of_weight, gradient.sum(dim=0) if context.needs_input_grad[2] else None, None


class TimeDelay(nn.Module):
    """An affine map of the frames at some offsets."""

    def __init__(self, offsets: tuple[int, ...], input_dim: int, output_dim: int, bias: bool = True) -> None:
        super().__init__()
        self.delays = [offset - offsets[0] for offset in offsets]
        self.weight = nn.Parameter(torch.zeros(output_dim, len(offsets), input_dim))
        self.bias = nn.Parameter(torch.zeros(output_dim)) if bias else None

    def forward(self, inputs: Tensor, input_step: int = 1, output_step: int = 1, relu: bool = False) -> Tensor:
        """Times lie the given steps apart."""
        stride, (times, chunks, dim) = output_step // input_step, inputs.shape
        rows = [delay // input_step for delay in self.delays]
        if stride > 1 or dim < _NARROW_INPUT or inputs.is_cuda:
            spliced = torch.cat([inputs[row : times - rows[-1] + row : stride] for row in rows], dim=2)
            outputs = nn.functional.linear(spliced.flatten(0, 1), self.weight.flatten(1), self.bias)
        else:
            shifts = [row * chunks for row in rows]
            outputs = _DelayedProducts.apply(inputs.flatten(0, 1), self.weight, self.bias, shifts)
        # Before the view: in place on a view, autograd would copy it all.
        return (outputs.relu_() if relu else outputs).view(-1, chunks, len(self.weight))


class Bottleneck(nn.Module):
    """A linear map to few dimensions, where normalising and dropping units cost little."""

    def __init__(self, offsets: tuple[int, ...], width: int, bottleneck: int, batch_norm: bool) -> None:
        super().__init__()
        self.linear = TimeDelay(offsets, width, bottleneck, bias=False)
        self.norm = nn.BatchNorm1d(bottleneck) if batch_norm else nn.Identity()

    def forward(self, inputs: Tensor) -> Tensor:
        hidden = self.linear(inputs)
        return self.norm(hidden.flatten(0, 1)).view_as(hidden)


class Factorised(nn.Module):
    """A layer that looks back on its way into a bottleneck and ahead on its way out, with a skip connection."""

    def __init__(self, stride: int, width: int, bottleneck: int, batch_norm: bool) -> None:
        super().__init__()
        self.stride = stride
        self.narrow = Bottleneck(tuple(sorted({-stride, 0})), width, bottleneck, batch_norm)
        self.widen = TimeDelay(tuple(sorted({0, stride})), bottleneck, width)

    def forward(self, inputs: Tensor, dropout: float, random: torch.Generator | None) -> Tensor:
        outputs = self.widen(drop_units(self.narrow(inputs), dropout, random), relu=True)
        return outputs + inputs[self.stride : len(inputs) - self.stride]


class Convolutions(nn.Module):
    """Two convolutions over time and frequency, each of which halves the bands. Other columns go around them."""

    def __init__(self, input_dim: int, bands: range, channels: int, subsampling: int) -> None:
        super().__init__()
        self.bands, self.subsampling = bands, subsampling
        self.reach = _PATCH_FRAMES // 2 + subsampling  # Frames to either side.
        self.first = TimeDelay((0,), _PATCH_FRAMES * _PATCH_BANDS, channels)
        self.second = TimeDelay((-1, 0, 1), 2 * channels, 2 * channels)
        self.output_dim = 2 * channels * -(-len(bands) // 4) + input_dim - len(bands)

    def forward(self, frames: Tensor) -> Tensor:
        """The output is subsampled."""
        bands, margin = self.bands, _PATCH_BANDS // 2 - 1
        spectrum = nn.functional.pad(frames[:, :, bands.start : bands.stop], (margin, margin + -len(bands) % 4))
        patches = spectrum.unfold(0, _PATCH_FRAMES, self.subsampling).unfold(2, _PATCH_BANDS, 2)
        hidden = self.first(patches.reshape(len(patches), -1, _PATCH_FRAMES * _PATCH_BANDS), relu=True)
        hidden = self.second(hidden.view(len(hidden), -1, 2 * hidden.shape[2]), relu=True)
        centres = frames[self.reach : len(frames) - self.reach : self.subsampling].to(hidden.dtype)
        others = centres[:, :, : bands.start], centres[:, :, bands.stop :]
        return torch.cat([hidden.view(*centres.shape[:2], -1), *others], dim=2)


def recur(layer: nn.LSTM, inputs: Tensor, memory: Memory | None = None) -> tuple[Tensor, Memory]:
    """In full precision: older torch has no bfloat16 LSTM, and cuDNN's float16 would need the loss scaled."""
    with torch.autocast(inputs.device.type, enabled=False):
        return layer(inputs.float(), memory)


def drop_units(hidden: Tensor, share: float, random: torch.Generator | None) -> Tensor:
    """One mask a chunk: a unit dropped at one frame only could be guessed from its neighbours."""
    if not share:
        return hidden
    kept = torch.rand(hidden.shape[1:], generator=random, device=hidden.device) >= share
    return hidden * (kept.to(hidden.dtype) / (1 - share))
