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


def ranges_of(starts: Ints, lengths: Ints) -> Ints:
    """The ranges `starts[i]:starts[i] + lengths[i]`, end to end."""
    offsets = offsets_of(lengths)
    return np.arange(offsets[-1]) + np.repeat(starts - offsets[:-1], lengths)


def sum_rows(rows: Floats, groups: Ints, num_groups: int) -> Floats:
    """(num_groups, columns) the sum of the rows in each group."""
    from scipy.sparse import csc_array

    members = csc_array(
        (np.ones(len(groups), rows.dtype), groups, np.arange(len(groups) + 1)), (num_groups, len(groups))
    )
    return members @ rows
