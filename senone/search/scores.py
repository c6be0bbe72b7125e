"""What the native search reads acoustic scores from."""

from typing import NamedTuple

import numba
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


@numba.njit(cache=True, nogil=True, inline="always")
def score_rows(scorer: LinearScores, inputs: Floats, frame: int, senone: int, products: Floats) -> float:
    """Put each of the senone's dot products with one frame into (rows,) `products`, and return the largest.

    The caller must let Numba reassociate sums. Rows go four at a time, to share the loads and overlap the sums.
    """
    coefficients, constants, last = scorer.coefficients, scorer.constants, scorer.offsets[senone + 1] - 1
    best = np.float32(-1e30)
    for row in range(scorer.offsets[senone], last + 1, 4):
        row0, row1 = np.uint32(row), np.uint32(min(row + 1, last))
        row2, row3 = np.uint32(min(row + 2, last)), np.uint32(min(row + 3, last))
        sum0, sum1, sum2, sum3 = constants[row0], constants[row1], constants[row2], constants[row3]
        for i in range(inputs.shape[1]):
            value = inputs[np.uint32(frame), i]
            sum0 += coefficients[row0, i] * value
            sum1 += coefficients[row1, i] * value
            sum2 += coefficients[row2, i] * value
            sum3 += coefficients[row3, i] * value
        products[row0], products[row1], products[row2], products[row3] = sum0, sum1, sum2, sum3
        best = max(best, sum0, sum1, sum2, sum3)
    return best  # type: ignore[return-value]
