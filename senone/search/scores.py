"""What the native search reads acoustic scores from."""

from typing import NamedTuple

import numpy as np

from senone.arrays import Floats, Ints


class LinearScores(NamedTuple):
    """Scores that the search computes itself, for active senones alone: each is the largest of a few dot products."""

    offsets: Ints  # (senones + 1,) int32: each senone's rows below
    coefficients: Floats  # (rows, F) float32
    constants: Floats  # (rows,) float32


# F is padded with zeros to a multiple of this. A ragged end would be summed one number at a time, at thrice the cost.
VECTOR_WIDTH = 16

# With this in place of LinearScores, the search's input is a (frames, senones) table of log-likelihoods.
TABLE = LinearScores(np.zeros(0, np.int32), np.zeros((0, 0), np.float32), np.zeros(0, np.float32))
