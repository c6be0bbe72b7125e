"""Local distances and the warping recursion.

The recursion of one pair waits for its own last cell at every step. So a query is matched with several templates at
once, each in a lane of the processor's vector registers.
"""

from collections.abc import Sequence
from typing import get_args

import numba
import numpy as np

from senone.arrays import Floats, Ints
from senone.dtw.settings import Distance, Window
from senone.dtw.steps import Pattern
from senone.dtw.vectors import first_lane, load, magnitude, num_lanes, root, spread, store, where_less, zero_vectors

DISTANCES, WINDOWS = get_args(Distance), get_args(Window)
_EUCLIDEAN, _CITYBLOCK = map(DISTANCES.index, ("euclidean", "cityblock"))
_BAND, _WIDENED_BAND, _ITAKURA = map(WINDOWS.index, ("band", "widened_band", "itakura"))
RING = 4  # The rows that are kept, and the empty columns before each: more than a branch spans.
_TILE = 4  # Vectors of frames that stay in the first-level cache together.
_WINDOW_SLOPE = 2  # The most columns by which a window's end moves from one row to the next.

_Two = tuple[int, int]


def prepared(frames: Floats, distance: Distance) -> Floats:
    """(T, D) contiguous, and for `cosine` scaled so that it is `sqeuclidean`."""
    if distance == "cosine":
        frames = frames / np.maximum(np.linalg.norm(frames, axis=1, keepdims=True) * 2**0.5, 1e-30)
    return np.ascontiguousarray(frames)


def in_lanes(sequences: Sequence[Floats]) -> Floats:
    """(longest, D, lanes) prepared sequences side by side, with zeros after the shorter ones and in spare lanes."""
    lanes = zero_vectors((max(map(len, sequences)), sequences[0].shape[1]), sequences[0].dtype)
    for lane, frames in enumerate(sequences):
        lanes[: len(frames), :, lane] = frames
    return lanes


class FrameTable:
    """The distances from any frames to a fixed set of prepared ones."""

    def __init__(self, frames: Floats, distance: Distance) -> None:
        width = num_lanes(frames.dtype)
        self._lanes = in_lanes([frames[lane::width] for lane in range(width)])
        self._distance = DISTANCES.index(distance)

    def __call__(self, frames: Floats) -> Floats:
        """(T, D) prepared frames to (T, at least as many as the fixed ones)."""
        table = np.empty((len(frames), len(self._lanes) * self._lanes.shape[2]), self._lanes.dtype)
        _fill_table(frames, self._lanes, self._distance, table)
        return table


@numba.njit(cache=True, nogil=True)
def _fill_table(frames: Floats, lanes: Floats, distance: int, table: Floats) -> None:
    for low in range(0, len(lanes), _TILE):
        for frame in range(0, len(frames), 2):
            other, high = min(frame + 1, len(frames) - 1), min(low + _TILE, len(lanes))
            _measure(
                frames, (frame, other), lanes, low, high, distance, table, (frame * len(lanes), other * len(lanes))
            )


@numba.njit(cache=True, nogil=True)
def _measure(
    frames: Floats, rows: _Two, lanes: Floats, low: int, high: int, distance: int, out: Floats, offsets: _Two
) -> None:
    """Put the distances from two frames to `lanes[low:high]` into the vectors of `out`, each from its offset + `low`.

    Reading the lanes takes longer than the sums, so two frames cost little more than one.
    """
    dimension, one, two = lanes.shape[1], frames[rows[0]], frames[rows[1]]
    for column in range(low, high):
        first = second = spread(0, out)
        for k in range(dimension):
            values = load(lanes, column * dimension + k)
            p, q = spread(one[k], out) - values, spread(two[k], out) - values
            if distance == _CITYBLOCK:
                first, second = first + magnitude(p), second + magnitude(q)
            else:
                first, second = first + p * p, second + q * q
        if distance == _EUCLIDEAN:
            first, second = root(first), root(second)
        store(out, offsets[0] + column, first)
        store(out, offsets[1] + column, second)


@numba.njit(cache=True, nogil=True)
def _columns(window: int, band: int, row: int, rows: int, columns: int) -> tuple[int, int]:
    """The first column of a row that lies in the window, and the end. Neither falls from one row to the next."""
    low, high = 0, columns
    if window == _BAND:
        low, high = row - band, row + band + 1
    elif window == _WIDENED_BAND:
        low, high = row - band - max(rows - columns, 0), row + band + 1 + max(columns - rows, 0)
    elif window == _ITAKURA:
        low, high = max(row // 2, columns - 2 * (rows - row) + 1), min(2 * row, (row - rows) // 2 + columns) + 1
    return min(max(low, 0), columns), min(max(high, 0), columns)


@numba.njit(cache=True, nogil=True)
def match(
    frames: Floats,
    offsets: Ints,
    lanes: Floats,
    lengths: Ints,
    distance: int,
    window: int,
    band: int,
    pattern: Pattern,
    scratch: Floats,
    choices: Ints,
    out: Floats,
) -> None:
    """Put the distance from each query, `frames[offsets[q]:offsets[q + 1]]`, to each template into `out[q]`.

    `scratch` is (2, RING * (RING + longest), lanes) zeros.
    Unless `choices` is empty, it gets the branch into each (row, column) of the first lane.
    """
    (counts, behind, weights), local, total = pattern, scratch[0], scratch[1]
    stride, never = RING + len(lanes), spread(np.inf, total)
    margin = counts.max() - 1  # A branch may pass through pairs outside the window.
    bounds = np.zeros((2, lanes.shape[2]), lanes.dtype)  # Each lane's first column in this row, and its end.
    lows = np.zeros(RING, np.int64)  # Where each row of the ring began.
    starts = np.zeros(behind.shape[:2], np.int64)  # The cells that `behind` points to from this row's column 0.
    for query in range(len(offsets) - 1):
        rows = offsets[query + 1] - offsets[query]
        for cell in range(len(total)):
            store(total, cell, never)
        for row in range(rows):
            low, high, here = len(lanes), 0, row % RING * stride + RING
            for lane in range(len(lengths)):
                first, end = _columns(window, band, row, rows, lengths[lane])
                bounds[0, lane], bounds[1, lane], low, high = first, end, min(low, first), max(high, end)
            if row % 2 == 0:
                first, end = max(low - margin, 0), min(high + _WINDOW_SLOPE + margin, len(lanes))
                both = offsets[query] + row, offsets[query] + min(row + 1, rows - 1)
                _measure(frames, both, lanes, first, end, distance, local, (here, here + stride))
            for column in range(lows[row % RING], low):  # What an earlier row left before the start of this one.
                store(total, here + column, never)
            lows[row % RING], firsts, ends = low, load(bounds, 0), load(bounds, 1)
            for branch in range(len(counts)):
                for pair in range(counts[branch] + 1):
                    up, left = behind[branch, pair, 0], behind[branch, pair, 1]
                    starts[branch, pair] = (row - up) % RING * stride + RING - left
            for column in range(low, high):
                best = never if row or column else load(local, here)
                for branch in range(len(counts)):
                    cost = load(total, starts[branch, 0] + column) + spread(weights[branch, 0], total)
                    cost = cost + spread(weights[branch, 1], total) * load(local, starts[branch, 1] + column)
                    for pair in range(2, counts[branch] + 1):
                        cost = cost + spread(weights[branch, pair], total) * load(local, starts[branch, pair] + column)
                    if len(choices) and first_lane(cost) < first_lane(best):
                        choices[row, column] = branch
                    best = where_less(cost, best, cost, best)
                place = spread(column, total)
                store(total, here + column, where_less(place, firsts, never, where_less(place, ends, best, never)))
        for lane in range(len(lengths)):
            out[query, lane] = total[(rows - 1) % RING * stride + RING + lengths[lane] - 1, lane]


@numba.njit(cache=True, nogil=True)
def trace(choices: Ints, counts: Ints, behind: Ints, path: Ints) -> int:
    """Fill (rows + columns, 2) zeros from their end with the pairs of the path. Returns where it starts."""
    row, column, place = choices.shape[0] - 1, choices.shape[1] - 1, len(path) - 1
    while row or column:
        branch = choices[row, column]
        for pair in range(counts[branch], 0, -1):
            path[place, 0], path[place, 1] = row - behind[branch, pair, 0], column - behind[branch, pair, 1]
            place -= 1
        row, column = row - behind[branch, 0, 0], column - behind[branch, 0, 1]
    return place
