"""What the language model learns, and how."""

import hashlib
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from senone.neural.checkpoints import EpochReport
from senone.neural.team import current_team
from senone.neural.training import Assessment, train
from senone.rnnlm.model import BOUNDARY, FIRST_ROW, RnnLm
from senone.rnnlm.network import Memory, WordNetwork
from senone.rnnlm.settings import RnnLmSettings
from senone.rnnlm.sizes import Sizes, choose_sizes
from senone.rnnlm.text import Text

_STEPS = 24  # Words that a gradient flows back through, about.
_HELD_OUT_WORDS = 5000
_HELD_OUT_STEPS = 256


class Batch(NamedTuple):
    """The next words of each stream. A stream is sentences end to end, and its memory lasts from batch to batch."""

    rows: Tensor  # (times + 1, streams): each is the input for the next
    first: bool


def train_rnnlm(
    text: Text, settings: RnnLmSettings, checkpoints: Path, on_epoch: Callable[[EpochReport], None]
) -> RnnLm:
    sizes = choose_sizes(settings, len(text.rows))
    text = text.with_common_words(sizes.max_words)
    course = WordCourse(text, sizes, settings.held_out)
    network = WordNetwork(course.shares, sizes.embedding, sizes.width, sizes.dropout, settings.seed)
    return RnnLm(text.words, train(network, course, settings, sizes.epochs, checkpoints, on_epoch).layers())


class WordCourse:
    """Predicting the next word, by a softmax over the words of its own batch. Held-out words compete with all."""

    def __init__(self, text: Text, sizes: Sizes, held_out: float) -> None:
        self._text, self._sizes, sentences = text, sizes, len(text.offsets) - 1
        order = np.random.default_rng(0).permutation(sentences)
        held = max(int(sentences * min(held_out, _HELD_OUT_WORDS / len(text.rows))), 1)
        self._held_out, self._training = order[:held], order[held:] if sentences > 1 else order
        words = max(int(np.diff(text.offsets)[self._training].sum() * sizes.share), 1)
        batch = min(sizes.batch_words, words)
        self._streams = max(2 ** int(np.log2(batch / _STEPS)), 1)
        self._steps = int(batch // self._streams)
        self.num_batches = words // (self._streams * self._steps)
        self.size = self.num_batches * self._streams * self._steps

        counts = np.bincount(text.rows, minlength=FIRST_ROW + len(text.words)) + 0.5
        self.shares = counts / counts.sum()
        # A word in the batch stands for all those like it that are not, so its score is raised by its rarity.
        presence = -np.expm1(len(current_team().share(range(self._streams))) * self._steps * np.log1p(-self.shares))
        self._corrections = torch.from_numpy(-np.log(presence)).float()
        self._memory: Memory | None = None

    def identity(self) -> object:
        return self._sizes, hashlib.sha256(self._text.rows.tobytes()).hexdigest()

    def shuffled(self, random: np.random.Generator) -> Iterator[Batch]:
        rows = torch.from_numpy(self._text.joined(random.permutation(self._training))[: self.size + 1])
        length = self.size // self._streams
        return _batches(current_team().share(rows.unfold(0, length + 1, length)), self._steps)

    def held_out(self) -> Iterator[Batch]:
        rows = self._text.joined(self._held_out)[: 2 * _HELD_OUT_WORDS]  # One sentence may be a whole book.
        return _batches(torch.from_numpy(rows[None]), _HELD_OUT_STEPS)

    def assess(
        self, network: WordNetwork, batch: Batch, device: torch.device, random: torch.Generator | None
    ) -> Assessment:
        if random is None:
            rivals, places, raised = torch.arange(len(self.shares)), batch.rows, torch.zeros(1)
        else:
            rivals, places = batch.rows.unique(return_inverse=True)
            raised = self._corrections[rivals]
        rivals, places = rivals.to(device), places.to(device)
        # One look-up serves input and output, so the whole table's gradient is written once.
        table, biases = network.embedding(rivals), network.biases.index_select(0, rivals) + raised.to(device)
        inputs = nn.functional.embedding(places[:-1], table)
        outputs, (hidden, cells) = network(inputs, self._recall(batch, device), random)
        self._memory = hidden.detach(), cells.detach()

        scores, targets = nn.functional.linear(outputs.flatten(0, 1), table, biases), places[1:].flatten()
        correct = (scores.argmax(dim=1) == targets).sum().item() if random is None else 0
        return Assessment(nn.functional.cross_entropy(scores, targets, reduction="sum"), len(targets), correct)

    def _recall(self, batch: Batch, device: torch.device) -> Memory | None:
        """A stream that is between sentences forgets, for in use every sentence starts with no memory."""
        if batch.first or self._memory is None:
            return None
        within = (batch.rows[:1, :, None] != BOUNDARY).to(device)
        return self._memory[0] * within, self._memory[1] * within


def _batches(streams: Tensor, steps: int) -> Iterator[Batch]:
    for start in range(0, streams.shape[1] - 1, steps):
        yield Batch(streams[:, start : start + steps + 1].T.contiguous().long(), start == 0)
