"""Array aliases, and the offsets that cut one flat array into rows of different lengths."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

Floats = NDArray[np.floating[Any]]
Ints = NDArray[np.integer[Any]]
Bools = NDArray[np.bool_]


def offsets_of(lengths: ArrayLike) -> Ints:
    """(rows + 1,) offsets such that row `i` is `flat[offsets[i]:offsets[i + 1]]`."""
    return np.concatenate([[0], np.cumsum(lengths, dtype=np.int64)])


def rows_of(offsets: Ints) -> Ints:
    """(items,) the row that each item of the flat array belongs to."""
    return np.repeat(np.arange(len(offsets) - 1, dtype=np.int32), np.diff(offsets))
