"""The encoder, the attention mechanism and the generator, as torch modules."""

from typing import NamedTuple

import torch
from torch import Tensor, nn

from senone.attention.settings import Cell
from senone.attention.symbols import END, num_classes
from senone.neural.layers import drop_units
from senone.settings import Settings

_MAXOUT_UNITS = 64
_EMBEDDING = 32
# An alignment sums to one, so a filter needs weights of about that size, which small updates would take long to reach.
_FILTER_GAIN = 8.0
_SCORE_GAIN = 4.0  # Likewise, scores must soon differ by several nats.
_BUMP_HEIGHT = 3.0
_LOST_BELOW = 0.2
_SKIP = 0.3  # Brings a layer's input to the size of its outputs, to which it is added.

State = Tensor | tuple[Tensor, Tensor]  # The generator's (rows, width) outputs; an LSTM's come with its cells.


class Architecture(Settings):
    input_dim: int
    num_phones: int
    cell: Cell
    layers: int
    width: int
    scorer_width: int
    subsampling: int
    filters: int  # 0 for attention by content alone.
    reach: int  # Positions to either side of a filter's centre.
    smoothing: bool


class Memory(NamedTuple):
    """What the generator attends to. Each row has one more position than its speech, which marks the end."""

    values: Tensor  # (rows, positions, 2 * width)
    keys: Tensor  # (rows, positions, scorer width): their share of the scorer's hidden layer
    barred: Tensor | None  # (rows, positions): minus infinity beyond a row's end, and otherwise zero


class Attention(nn.Module):
    """Scores each position as `w . tanh(W state + V value + U (F * previous alignment) + b)`."""

    def __init__(self, architecture: Architecture) -> None:
        super().__init__()
        width, hidden, filters = architecture.width, architecture.scorer_width, architecture.filters
        self.smoothing = architecture.smoothing
        self.key = nn.Linear(2 * width, hidden)
        self.query = nn.Linear(width, hidden, bias=False)
        self.filters = nn.Linear(2 * architecture.reach + 1, filters, bias=False) if filters else None
        self.location = nn.Linear(filters, hidden, bias=False) if filters else None
        self.score = nn.Parameter(torch.zeros(hidden))
        self.offset = nn.Parameter(torch.zeros(1)) if self.smoothing else None  # Exponentials would cancel it.

    def forward(self, outputs: Tensor, memory: Memory, previous: Tensor, sharpening: float = 1) -> Tensor:
        """The (rows, positions) alignment. The `previous` one has the filters' reach more on either side."""
        hidden = memory.keys + self.query(outputs)[:, None]
        if self.filters and self.location:
            features = self.filters((_FILTER_GAIN * previous).unfold(1, self.filters.in_features, 1).contiguous())
            hidden = torch.addmm(hidden.flatten(0, 1), features.flatten(0, 1), self.location.weight.T)
        scores = (hidden.tanh() @ (_SCORE_GAIN * self.score)).view(len(outputs), -1)
        if self.offset is not None:
            scores = nn.functional.logsigmoid(scores + _SCORE_GAIN * self.offset)
        if sharpening != 1:
            scores = sharpening * scores
        return (scores if memory.barred is None else scores + memory.barred).softmax(dim=1)


class AttentionNetwork(nn.Module):
    def __init__(self, architecture: Architecture) -> None:
        super().__init__()
        self.architecture, width, phones = architecture, architecture.width, architecture.num_phones
        layer, cell = (nn.LSTM, nn.LSTMCell) if architecture.cell == "lstm" else (nn.GRU, nn.GRUCell)
        stacked = architecture.subsampling * architecture.input_dim
        self.stack = nn.Linear(stacked, 2 * width) if architecture.subsampling > 1 else None
        inputs = [2 * width if self.stack else stacked] + [2 * width] * (architecture.layers - 1)
        self.encoder = nn.ModuleList(layer(each, width, bidirectional=True) for each in inputs)
        self.end = nn.Parameter(torch.zeros(2 * width))
        self.attention = Attention(architecture)
        self.embedding = nn.Embedding(phones + 2, _EMBEDDING)  # The last two rows say whether a word has ended.
        self.generator = cell(2 * width + _EMBEDDING, width)
        self.maxout = nn.Linear(3 * width, 2 * _MAXOUT_UNITS)
        self.output = nn.ModuleDict(
            {"symbols": nn.Linear(_MAXOUT_UNITS, phones + 2), "classes": nn.Linear(2 * width, num_classes(phones))}
        )

    def extra_repr(self) -> str:
        return repr(self.architecture)

    @torch.no_grad()
    def initialise(self, random: torch.Generator) -> None:
        for tensor in self.parameters():
            if tensor.ndim > 1:
                tensor.normal_(0, tensor.shape[1] ** -0.5, generator=random)
            else:
                tensor.zero_()
        self.attention.score.normal_(0, len(self.attention.score) ** -0.5 / _SCORE_GAIN, generator=random)
        if self.attention.filters:
            self.attention.filters.weight.copy_(_bumps(self.architecture.filters, self.architecture.reach))
        self.embedding.weight.normal_(0, 1, generator=random)
        self.end.normal_(0, 1, generator=random)

    def encode(self, frames: Tensor, dropout: float = 0, random: torch.Generator | None = None) -> Tensor:
        """(rows, positions * subsampling, dim) to (positions, rows, 2 * width)."""
        hidden = frames.reshape(len(frames), -1, self.architecture.subsampling * frames.shape[2]).transpose(0, 1)
        if self.stack:
            hidden = _normalised(self.stack(hidden.contiguous()).relu())
        for layer in self.encoder:
            outputs = layer(drop_units(hidden, dropout, random))[0]
            hidden = _normalised(_SKIP * hidden + outputs if self.stack else outputs)
        return drop_units(hidden, dropout, random)

    def memory(self, encoded: Tensor, lengths: Tensor) -> Memory:
        """Of rows with (rows,) `lengths` positions of speech."""
        beyond = torch.arange(len(encoded) + 1, device=lengths.device) - lengths[:, None]
        values = nn.functional.pad(encoded.transpose(0, 1), (0, 0, 0, 1))
        values = torch.where(beyond[:, :, None] == 0, self.end, values).contiguous()
        return Memory(
            values, self.attention.key(values), values.new_zeros(beyond.shape).masked_fill(beyond > 0, -torch.inf)
        )

    def first_state(self, rows: int) -> State:
        """As if a sentence had just ended."""
        ends = torch.full((rows,), END, device=self.end.device)
        return self.generator(torch.cat([self.end.expand(rows, -1), self.embed(ends)], dim=1))

    def embed(self, symbols: Tensor) -> Tensor:
        return self.embedding(symbols >> 1) + self.embedding(self.architecture.num_phones + (symbols & 1))

    def predict(self, outputs: Tensor, glimpses: Tensor) -> tuple[Tensor, Tensor]:
        """Log probabilities (..., phones) of the next phone, and (..., 2) that it does not or does end a word."""
        hidden = torch.maximum(*self.maxout(torch.cat([outputs, glimpses], dim=-1)).chunk(2, dim=-1))
        logits = self.output["symbols"](hidden)
        return logits[..., :-2].log_softmax(dim=-1), logits[..., -2:].log_softmax(dim=-1)

    def follow(
        self,
        memory: Memory,
        symbols: Tensor,
        dropout: float = 0,
        random: torch.Generator | None = None,
        aligned: Tensor | None = None,
    ) -> tuple[Tensor, Tensor, Tensor]:
        """Both predictions and the (steps, rows, positions) alignment before each of the (steps, rows) symbols.

        `aligned` has that shape too, and is one at each symbol's own positions. Attention that misses them is put
        back there, for a row that has lost its place would teach nothing more.
        """
        rows, reach = symbols.shape[1], self.architecture.reach
        state, alignment = self.first_state(rows), memory.values.new_zeros(memory.values.shape[:2])
        alignment[:, 0] = 1
        steps = []
        for step, said in enumerate(drop_units(self.embed(symbols), dropout, random).unbind()):
            own = alignment = self.attention(outputs_of(state), memory, nn.functional.pad(alignment, (reach, reach)))
            if aligned is not None:
                is_lost = (own.detach() * aligned[step]).sum(dim=1, keepdim=True) < _LOST_BELOW
                alignment = torch.where(is_lost, aligned[step] / aligned[step].sum(dim=1, keepdim=True), own)
            glimpse = (alignment[:, None] @ memory.values).squeeze(1)
            steps.append((outputs_of(state), glimpse, own))
            if len(steps) < len(symbols):
                state = self.generator(torch.cat([glimpse, said], dim=1), state)
        outputs, glimpses, alignments = map(torch.stack, zip(*steps, strict=True))
        return *self.predict(drop_units(outputs, dropout, random), glimpses), alignments


def _bumps(count: int, reach: int) -> Tensor:
    """(count, taps) filters that each ask whether the last alignment lay about so far off, most of them just behind.

    Random ones would make neighbouring positions look unalike, which takes long to unlearn.
    """
    places = torch.linspace(-0.9, 0.7, count)[:, None]
    centres = reach * places * places.abs()
    distances = (torch.arange(-reach, reach + 1) - centres) / (0.03 * reach + 0.4 * centres.abs() + 0.1)
    return _BUMP_HEIGHT / _FILTER_GAIN * (-distances.square() / 2).exp()


def _normalised(hidden: Tensor) -> Tensor:
    return nn.functional.layer_norm(hidden, hidden.shape[2:])


def outputs_of(state: State) -> Tensor:
    return state if isinstance(state, Tensor) else state[0]
