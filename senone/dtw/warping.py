"""Dynamic time warping of any sequences, each (frames, dimension) or (frames,).

>>> match = warp([0, 1, 2, 2], [0, 2], Warping(distance="cityblock"))
>>> match.distance, match.path.tolist()
(1.0, [[0, 0], [1, 0], [2, 1], [3, 1]])

Sums are in single precision if all the sequences are, and otherwise in double.
"""

from collections.abc import Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from senone.arrays import Floats, Ints, offsets_of
from senone.dtw.kernels import DISTANCES, RING, WINDOWS, in_lanes, match, prepared, trace
from senone.dtw.settings import Warping
from senone.dtw.steps import Pattern, path_weight, step_pattern
from senone.dtw.vectors import num_lanes, zero_vectors
from senone.errors import InputError

MAX_PATH_PAIRS = 2_000_000_000  # A path takes up to a byte for each pair of frames.
_DEFAULT = Warping()
_NO_CHOICES = np.zeros((0, 0), np.int8)


class Match(NamedTuple):
    distance: float  # Infinite if the constraints leave no path, which is then empty.
    normalised: float  # For each unit of the path's weight.
    path: Ints  # (pairs, 2) a frame of the query and a frame of the template, from the first two to the last two


def distance(query: ArrayLike, template: ArrayLike, warping: Warping = _DEFAULT) -> float:
    """The weighted sum of local distances along the best path, in memory that is linear in the lengths."""
    return float(all_pairs([query], [template], warping)[0, 0])


def warp(query: ArrayLike, template: ArrayLike, warping: Warping = _DEFAULT, penalty: float = 0) -> Match:
    """The best path. Each of its branches that is not diagonal costs `penalty` more."""
    first, second = _checked([query, template], warping)
    if len(first) * len(second) > MAX_PATH_PAIRS:
        raise InputError(f"{len(first):,} by {len(second):,} frames is over the limit of {MAX_PATH_PAIRS:,} pairs.")
    pattern, choices = step_pattern(warping, first.dtype, penalty), np.zeros((len(first), len(second)), np.int8)
    total = float(_Block([second]).match(first, offsets_of([len(first)]), warping, pattern, choices)[0, 0])
    path = np.zeros((len(first) + len(second), 2), np.int64)
    start = trace(choices, pattern.counts, pattern.behind, path) if total < np.inf else len(path)
    return Match(total, total / int(path_weight(warping, len(first), len(second))), path[start:])


def all_pairs(
    queries: Iterable[ArrayLike],
    templates: Iterable[ArrayLike] | None = None,
    warping: Warping = _DEFAULT,
    *,
    normalised: bool = False,
    workers: int = 1,
) -> Floats:
    """(queries, templates) distances, on `workers` threads. Without `templates`, those among the queries."""
    queries = list(queries)
    sequences = _checked([*queries, *(() if templates is None else templates)], warping)
    rows, columns = sequences[: len(queries)], sequences[0 if templates is None else len(queries) :]
    if not rows or not columns:
        return np.zeros((len(rows), len(columns)))
    mirrored = templates is None and warping.steps in ("symmetric", "plain") and warping.window != "itakura"
    bank = TemplateBank(columns, warping)
    table = bank.among_themselves(workers) if mirrored else bank.distances(rows, workers)
    return table / bank.path_weights(rows) if normalised else table


class TemplateBank:
    """Templates laid out once for many queries. Both must be `prepared`, and of one precision."""

    def __init__(self, templates: Sequence[Floats], warping: Warping) -> None:
        self._templates, self._warping = templates, warping
        self._pattern, self._lengths = step_pattern(warping, templates[0].dtype), np.array(list(map(len, templates)))
        self._order = np.argsort(self._lengths, kind="stable")
        lengths, start, width = self._lengths[self._order], 0, num_lanes(templates[0].dtype)
        self._blocks: list[tuple[slice, _Block]] = []
        while start < len(lengths):  # Lanes are as long as their block's longest, so like goes with like.
            end = min(start + width, int(np.searchsorted(lengths, 2 * lengths[start] + 16)))
            self._blocks.append((slice(start, end), _Block([templates[each] for each in self._order[start:end]])))
            start = end

    def distances(self, queries: Sequence[Floats], workers: int = 1) -> Floats:
        """(queries, templates)"""
        return self._table(queries, workers, triangle=False)[:, np.argsort(self._order)]

    def among_themselves(self, workers: int = 1) -> Floats:
        """(templates, templates), for constraints that treat both sequences alike, with each pair matched once."""
        table = np.triu(self._table([self._templates[each] for each in self._order], workers, triangle=True), 1)
        places = np.argsort(self._order)
        return (table + table.T)[np.ix_(places, places)]

    def path_weights(self, queries: Sequence[Floats]) -> Ints | int:
        """(queries, templates) what normalises the distances."""
        return path_weight(self._warping, np.array(list(map(len, queries)))[:, None], self._lengths)

    def _table(self, queries: Sequence[Floats], workers: int, triangle: bool) -> Floats:
        frames, offsets = np.concatenate(queries), offsets_of(list(map(len, queries)))
        table = np.zeros((len(queries), len(self._order)), frames.dtype)

        def fill(columns: slice, block: _Block) -> None:
            count = columns.stop if triangle else len(queries)
            table[:count, columns] = block.match(frames, offsets[: count + 1], self._warping, self._pattern)

        with ThreadPoolExecutor(workers) as pool:
            list((pool.map if workers > 1 else map)(fill, *zip(*reversed(self._blocks), strict=True)))
        return table


class _Block:
    """Templates that fit in the lanes of one vector."""

    def __init__(self, templates: Sequence[Floats]) -> None:
        self._lanes, self._lengths = in_lanes(templates), np.array(list(map(len, templates)))

    def match(
        self, frames: Floats, offsets: Ints, warping: Warping, pattern: Pattern, choices: Ints = _NO_CHOICES
    ) -> Floats:
        """(queries, templates)"""
        scratch = zero_vectors((2, RING * (RING + len(self._lanes))), frames.dtype)
        out = np.empty((len(offsets) - 1, len(self._lengths)), frames.dtype)
        rules = DISTANCES.index(warping.distance), WINDOWS.index(warping.window), warping.band
        match(frames, offsets, self._lanes, self._lengths, *rules, pattern, scratch, choices, out)
        return out


def _checked(sequences: Sequence[ArrayLike], warping: Warping) -> list[Floats]:
    arrays = [np.asarray(each) for each in sequences]
    for each in arrays:
        if each.ndim not in (1, 2) or not each.size:
            raise InputError(f"A sequence is (frames, dimension) or (frames,) and not empty, but one is {each.shape}.")
        if each.dtype.kind not in "fiub" or not np.isfinite(each).all():
            raise InputError("A sequence must hold finite real numbers.")
    arrays = [each.reshape(len(each), -1) for each in arrays]
    if len(dimensions := {each.shape[1] for each in arrays}) > 1:
        raise InputError(f"The sequences' frames differ in dimension: {', '.join(map(str, sorted(dimensions)))}.")
    dtype = np.float32 if all(each.dtype == np.float32 for each in arrays) else np.float64
    return [prepared(each.astype(dtype, copy=False), warping.distance) for each in arrays]
