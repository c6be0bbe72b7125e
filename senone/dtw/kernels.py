"""Local distances and the warping recursion.

The recursion of one pair waits for its own last cell at every step. So a query is matched with several templates at
once, each in a lane of the processor's vector registers: the innermost loops all run over the lanes.
"""

from collections.abc import Sequence
from typing import get_args

import numba
import numpy as np

from senone.arrays import Floats, Ints
from senone.dtw.settings import Distance, Window

DISTANCES, WINDOWS = get_args(Distance), get_args(Window)
_EUCLIDEAN, _CITYBLOCK = map(DISTANCES.index, ("euclidean", "cityblock"))
_BAND, _WIDENED_BAND, _ITAKURA = map(WINDOWS.index, ("band", "widened_band", "itakura"))
RING = 4  # The rows that are kept, and the empty columns before each: more than a branch spans.
_TILE = 128  # Frames that stay in the first-level cache together.


def prepared(frames: Floats, distance: Distance) -> Floats:
    """(T, D) with zeros up to a multiple of four columns, and for `cosine` scaled so that it is `sqeuclidean`."""
    if distance == "cosine":
        frames = frames / np.maximum(np.linalg.norm(frames, axis=1, keepdims=True) * 2**0.5, 1e-30)
    padded = np.zeros((len(frames), -(-frames.shape[1] // 4) * 4), frames.dtype)
    padded[:, : frames.shape[1]] = frames
    return padded


def in_lanes(sequences: Sequence[Floats]) -> Floats:
    """(longest, D, sequences) prepared sequences side by side, with zeros after the shorter ones."""
    lanes = np.zeros((max(map(len, sequences)), sequences[0].shape[1], len(sequences)), sequences[0].dtype)
    for lane, frames in enumerate(sequences):
        lanes[: len(frames), :, lane] = frames
    return lanes


class FrameTable:
    """The distances from any frames to a fixed set of prepared ones."""

    def __init__(self, frames: Floats, distance: Distance) -> None:
        tiles = np.pad(frames, ((0, -len(frames) % _TILE), (0, 0))).reshape(-1, _TILE, frames.shape[1])
        self._tiles, self._distance = np.ascontiguousarray(tiles.transpose(0, 2, 1)), DISTANCES.index(distance)

    def __call__(self, frames: Floats) -> Floats:
        """(T, D) prepared frames to (T, at least as many as the fixed ones)."""
        table = np.empty((len(frames) * len(self._tiles), _TILE), frames.dtype)
        _fill_table(frames, self._tiles, self._distance, table)
        return table.reshape(len(frames), len(self._tiles) * _TILE)


@numba.njit(cache=True, nogil=True)
def _fill_table(frames: Floats, tiles: Floats, distance: int, table: Floats) -> None:
    for tile in range(len(tiles)):
        for frame in range(len(frames)):
            _measure(frames, frame, tiles, tile, tile + 1, distance, table, frame * len(tiles))


@numba.njit(cache=True, nogil=True, fastmath={"contract"})
def _measure(
    frames: Floats, frame: int, lanes: Floats, low: int, high: int, distance: int, out: Floats, offset: int
) -> None:
    """Put the distances from one frame to `lanes[low:high]` into the rows of `out` from `offset + low`."""
    width = lanes.shape[2]
    for column in range(low, high):
        row = offset + column
        for lane in range(width):
            out[row, lane] = 0
        for k in range(0, lanes.shape[1], 4):
            a, b, c, d = frames[frame, k], frames[frame, k + 1], frames[frame, k + 2], frames[frame, k + 3]
            if distance == _CITYBLOCK:
                for lane in range(width):
                    p, q = a - lanes[column, k, lane], b - lanes[column, k + 1, lane]
                    r, s = c - lanes[column, k + 2, lane], d - lanes[column, k + 3, lane]
                    out[row, lane] += abs(p) + abs(q) + abs(r) + abs(s)
            else:
                for lane in range(width):
                    p, q = a - lanes[column, k, lane], b - lanes[column, k + 1, lane]
                    r, s = c - lanes[column, k + 2, lane], d - lanes[column, k + 3, lane]
                    out[row, lane] = out[row, lane] + p * p + q * q + r * r + s * s
        if distance == _EUCLIDEAN:
            for lane in range(width):
                out[row, lane] = np.sqrt(out[row, lane])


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
    counts: Ints,
    behind: Ints,
    weights: Floats,
    local: Floats,
    total: Floats,
    best: Floats,
    bounds: Ints,
    choices: Ints,
    out: Floats,
) -> None:
    """Put the distance from each query, `frames[offsets[q]:offsets[q + 1]]`, to each lane into `out[q]`.

    `local` (zeros) and `total` are (RING * (RING + longest), lanes), `bounds` is (2, lanes), and `best`
    (1 + branches, lanes) is infinite. It holds the best so far after each branch: to overwrite a row is far slower.
    Unless `choices` is empty, it gets the branch into each (row, column) of the first lane.
    """
    width, stride = len(lengths), RING + len(lanes)
    never, last = best[0, 0], len(counts)
    margin = counts.max() - 1  # A branch may pass through pairs outside the window.
    for query in range(len(offsets) - 1):
        rows = offsets[query + 1] - offsets[query]
        for cell in range(len(total)):
            for lane in range(width):
                total[cell, lane] = never
        for row in range(rows):
            stale, low, high, here = len(lanes), len(lanes), 0, row % RING * stride + RING
            for lane in range(width):
                first, end = _columns(window, band, row, rows, lengths[lane])
                bounds[0, lane], bounds[1, lane], low, high = first, end, min(low, first), max(high, end)
                stale = min(stale, _columns(window, band, row - RING, rows, lengths[lane])[0])
            first, end = max(low - margin, 0), min(high + margin, len(lanes))
            _measure(frames, offsets[query] + row, lanes, first, end, distance, local, here)
            for column in range(stale, low):  # What an earlier row left before the start of this one.
                for lane in range(width):
                    total[here + column, lane] = never
            for column in range(low, high):
                cell, place = here + column, np.int32(column)
                for branch in range(last):
                    origin = (row - behind[branch, 0, 0]) % RING * stride + RING + column - behind[branch, 0, 1]
                    own, u = weights[branch, 0], weights[branch, 1]
                    if counts[branch] == 1:
                        for lane in range(width):
                            cost, rival = total[origin, lane] + own + u * local[cell, lane], best[branch, lane]
                            best[branch + 1, lane] = cost if cost < rival else rival
                    else:
                        one = (row - behind[branch, 1, 0]) % RING * stride + RING + column - behind[branch, 1, 1]
                        two = (row - behind[branch, 2, 0]) % RING * stride + RING + column - behind[branch, 2, 1]
                        v, w = weights[branch, 2], weights[branch, 3]
                        for lane in range(width):
                            cost = total[origin, lane] + own + u * local[one, lane] + v * local[two, lane]
                            cost, rival = cost + w * local[cell, lane], best[branch, lane]
                            best[branch + 1, lane] = cost if cost < rival else rival
                    if len(choices) and best[branch + 1, 0] < best[branch, 0]:
                        choices[row, column] = branch
                if row == 0 and column == 0:
                    for lane in range(width):
                        best[last, lane] = local[cell, lane]
                for lane in range(width):
                    cost, inside = best[last, lane], (bounds[0, lane] <= place) & (place < bounds[1, lane])
                    total[cell, lane] = cost if inside else never
        for lane in range(width):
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
