"""A trained language model, and its file. It runs in NumPy, so recognition need not load torch for it."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import NamedTuple, Self

import numpy as np

from senone.arrays import Floats, Ints
from senone.language.word_arrays import load_word_arrays, save_word_arrays

# Rows of the table: what ends a sentence and starts the next, all words without a row, then the model's words.
BOUNDARY, RARE, FIRST_ROW = 0, 1, 2
OUTPUT_SIZE = 0.3  # The root mean square of an output. It sets how far one update of a word's row moves its score.
NORM_FLOOR = 1e-5

_FORMAT = "senone-rnnlm-1"
_BLOCK = 128  # Outputs whose scores for all words are in memory at once.


class Layers(NamedTuple):
    table: Floats  # (rows, embedding)
    biases: Floats  # (rows,)
    gates: Floats  # (embedding + width, 4 * width): the input, forget, cell and output gates
    gate_biases: Floats  # (4 * width,)
    projection: Floats  # (width, embedding)


@dataclass(frozen=True, eq=False)
class RnnLm:
    """A history is a memory, which the next word changes, and an output, which scores that word.

    An output's last column is the log of the total of its scores, which turns them into probabilities.
    """

    words: tuple[str, ...]  # Word `i` has row `i + FIRST_ROW`.
    layers: Layers

    @property
    def num_parameters(self) -> int:
        return sum(array.size for array in self.layers)

    @cached_property
    def _row_of(self) -> dict[str, int]:
        return {word: row for row, word in enumerate(self.words, FIRST_ROW)}

    def rows(self, words: Sequence[str]) -> Ints:
        return np.array([self._row_of.get(word, RARE) for word in words], dtype=np.int64)

    def start(self, count: int) -> tuple[Floats, Floats]:
        """The memories and outputs at the start of `count` sentences."""
        return self.step(np.zeros((count, 2 * len(self.layers.projection)), np.float32), np.full(count, BOUNDARY))

    def step(self, memories: Floats, rows: Ints) -> tuple[Floats, Floats]:
        """(histories, 2 * width) memories and (histories, embedding + 1) outputs, after one more word each."""
        layers, width = self.layers, len(self.layers.projection)
        gates = np.concatenate([layers.table[rows], memories[:, :width]], axis=1) @ layers.gates
        gates += layers.gate_biases
        admit, keep, news, show = (gates[:, index * width : (index + 1) * width] for index in range(4))
        cells = _sigmoid(keep) * memories[:, width:] + _sigmoid(admit) * np.tanh(news)
        hidden = _sigmoid(show) * np.tanh(cells)
        outputs = hidden @ layers.projection
        outputs -= outputs.mean(axis=1, keepdims=True)
        outputs *= OUTPUT_SIZE / np.sqrt(np.square(outputs).mean(axis=1, keepdims=True) + NORM_FLOOR)
        return np.concatenate([hidden, cells], axis=1), np.column_stack([outputs, self._log_totals(outputs)])

    def costs(self, outputs: Floats, rows: Ints) -> Floats:
        """(histories,) the negative log probability of a word after each."""
        scores = np.einsum("ij,ij->i", outputs[:, :-1], self.layers.table[rows]) + self.layers.biases[rows]
        return outputs[:, -1] - scores

    def _log_totals(self, outputs: Floats) -> Floats:
        totals = np.empty(len(outputs), np.float32)
        for first in range(0, len(outputs), _BLOCK):
            scores = outputs[first : first + _BLOCK] @ self.layers.table.T
            scores += self.layers.biases
            peaks = scores.max(axis=1)
            scores -= peaks[:, None]
            totals[first : first + _BLOCK] = peaks + np.log(np.exp(scores, out=scores).sum(axis=1))
        return totals

    def save(self, path: Path) -> None:
        save_word_arrays(path, _FORMAT, self.words, self.layers._asdict())

    @classmethod
    def load(cls, path: Path) -> Self:
        words, arrays = load_word_arrays(path, _FORMAT, Layers._fields, "a", "neural language model")
        return cls(words, Layers(*arrays))


def _sigmoid(values: Floats) -> Floats:
    return 0.5 + 0.5 * np.tanh(0.5 * values)
