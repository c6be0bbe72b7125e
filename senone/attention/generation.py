"""The generator at work on one utterance, for many hypotheses at once."""

import numpy as np
import torch
from torch import Tensor

from senone.arrays import Floats, Ints
from senone.attention.network import AttentionNetwork, Memory, outputs_of
from senone.attention.settings import AttentionSearchSettings
from senone.attention.symbols import PAUSE

_SHORTEST_PHONE_FRAMES = 4  # On average over an utterance. It stops a generator that has lost its place.
_LENGTH_STEP = 8  # oneDNN compiles a kernel for each new shape, so lengths are rounded up to a few.


class Generation:
    """Each row is a hypothesis, with a window of its own. No step touches a position outside the windows."""

    @torch.inference_mode()
    def __init__(self, network: AttentionNetwork, frames: Floats, settings: AttentionSearchSettings) -> None:
        """For (frames, dim) inputs, at least one."""
        self._network, self._sharpening, step = network, settings.sharpening, network.architecture.subsampling
        self.num_positions = -(-len(frames) // step)
        padded = frames.take(
            np.arange((self.num_positions + -self.num_positions % _LENGTH_STEP) * step), 0, mode="clip"
        )
        encoded = network.encode(torch.from_numpy(padded.astype(np.float32))[None])[: self.num_positions]
        pauses = (network.output["classes"](encoded[:, 0]).argmax(dim=1) == PAUSE).numpy()
        self.is_silent = bool(pauses.all())
        self.kept = np.arange(len(pauses))  # The positions that are attended to.
        if settings.longest_pause:
            reach = settings.longest_pause // step // 2 or 1
            speech = np.concatenate([[0], np.cumsum(~pauses)])
            near = speech.take(self.kept + reach + 1, mode="clip") > speech.take(self.kept - reach, mode="clip")
            self.kept = self.kept[near | self.is_silent]
        self.max_steps = len(self.kept) * step // _SHORTEST_PHONE_FRAMES + 2
        self._memory = network.memory(encoded[torch.from_numpy(self.kept)], torch.tensor([len(self.kept)]))
        self._width = len(self.kept) + 1
        if settings.window:
            self._width = min(2 * -(-settings.window // step) + 1, self._width)

    @torch.inference_mode()
    def begin(self) -> Floats:
        """(1, symbols) the cost of each first symbol."""
        self._state, self._starts = self._network.first_state(1), torch.zeros(1, dtype=torch.int64)
        self._alignments = torch.eye(1, self._width)  # (rows, window), from `_starts` on
        return self._attend()

    @torch.inference_mode()
    def extend(self, rows: Ints, symbols: Ints) -> Floats:
        """The new rows are these old ones, each after one more symbol. (rows, symbols) the costs of the next."""
        chosen, said = (torch.from_numpy(each.astype(np.int64)) for each in (rows, symbols))
        old = self._state
        state = old[chosen] if isinstance(old, Tensor) else (old[0][chosen], old[1][chosen])
        inputs = torch.cat([self._glimpses[chosen], self._network.embed(said)], dim=1)
        self._state = self._network.generator(inputs, state)
        self._starts, self._alignments = self._starts[chosen], self._alignments[chosen]
        return self._attend()

    def alignments(self, symbols: Ints) -> Floats:
        """(symbols, all positions and the end) where the generator attends as it says these."""
        columns = np.append(self.kept, self.num_positions)
        result = np.zeros((len(symbols), self.num_positions + 1), np.float32)
        self.begin()
        for row, symbol in zip(result, symbols, strict=True):
            start = int(self._starts[0])
            row[columns[start : start + self._width]] = self._alignments[0].numpy()
            self.extend(np.zeros(1, np.int64), np.array([symbol]))
        return result

    def _attend(self) -> Floats:
        network, width, (values, keys, _) = self._network, self._width, self._memory
        reach, last_start = network.architecture.reach, values.shape[1] - width
        medians = self._starts + (self._alignments.cumsum(dim=1) < 0.5).sum(dim=1)
        starts = (medians - width // 2).clamp(0, last_start)
        places = (starts - self._starts)[:, None] + torch.arange(-reach, width + reach)
        previous = self._alignments.gather(1, places.clamp(0, width - 1)) * ((places >= 0) & (places < width))
        if last_start:
            window = starts[:, None] + torch.arange(width)
            values, keys = (torch.nn.functional.embedding(window, each[0]) for each in (values, keys))
        outputs = outputs_of(self._state)
        self._starts = starts
        self._alignments = network.attention(outputs, Memory(values, keys, None), previous, self._sharpening)
        self._glimpses = (self._alignments[:, None] @ values).squeeze(1) if last_start else self._alignments @ values[0]
        phones, endings = network.predict(outputs, self._glimpses)
        return -(phones[:, :, None] + endings[:, None]).flatten(1).numpy()
