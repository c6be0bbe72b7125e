"""What gives senones their scores, and the forms in which the native search reads those."""

from pathlib import Path
from typing import NamedTuple, Protocol

import numpy as np

from senone.arrays import Floats, Ints


class Scorer(Protocol):
    @property
    def kind(self) -> str:
        """What `acoustic.json` calls it, and `AcousticModel.load` knows it by."""

    @property
    def num_parameters(self) -> int: ...

    @property
    def subsampling(self) -> int:
        """The frames that one row of scores, and so one step of the search, stands for."""

    @property
    def context(self) -> tuple[int, int]:
        """The frames before and after that a row depends on."""

    def scores(self, frames: Floats) -> Floats:
        """(T, D) to (ceil(T / subsampling), senones) float32 log-likelihoods, up to a constant a row."""

    def save(self, folder: Path) -> None: ...


class LinearScores(NamedTuple):
    """Scores that the search computes itself, for active senones alone: each is the largest of a few dot products."""

    offsets: Ints  # (senones + 1,) int32: each senone's rows below
    coefficients: Floats  # (rows, F) float32
    constants: Floats  # (rows,) float32


# F is padded with zeros to a multiple of this. A ragged end would be summed one number at a time, at thrice the cost.
VECTOR_WIDTH = 16

# With this in place of LinearScores, the search's input is a (frames, senones) table of log-likelihoods.
TABLE = LinearScores(np.zeros(0, np.int32), np.zeros((0, 0), np.float32), np.zeros(0, np.float32))
