"""Step patterns: the branches by which a path may reach a pair of frames."""

from typing import NamedTuple

import numpy as np
from numpy.typing import DTypeLike

from senone.arrays import Floats, Ints
from senone.dtw.settings import Warping

REACH = 3  # The most frames that a branch spans, and so the most pairs that it matches.

_Move = tuple[int, int]  # Frames of the query, and of the template.
_BOTH, _QUERY, _TEMPLATE = (1, 1), (1, 0), (0, 1)
# Table I of Sakoe and Chiba (1978). Of two equal branches, the earlier is taken.
_BRANCHES: dict[float, list[list[_Move]]] = {
    0: [[_BOTH], [_TEMPLATE], [_QUERY]],
    0.5: [[_BOTH, _TEMPLATE, _TEMPLATE], [_BOTH, _TEMPLATE], [_BOTH], [_BOTH, _QUERY], [_BOTH, _QUERY, _QUERY]],
    1: [[_BOTH, _TEMPLATE], [_BOTH], [_BOTH, _QUERY]],
    2: [[_BOTH, _BOTH, _TEMPLATE], [_BOTH], [_BOTH, _BOTH, _QUERY]],
}


class Pattern(NamedTuple):
    counts: Ints  # (branches,) the pairs that each matches
    behind: Ints  # (branches, 1 + REACH, 2) how far its origin, and then each of those pairs, lies behind its end
    weights: Floats  # (branches, 1 + REACH) its own cost, and then the weight of each pair's distance


def step_pattern(warping: Warping, dtype: DTypeLike, penalty: float = 0) -> Pattern:
    """`penalty` is the cost of a branch other than the diagonal."""
    branches = [[_QUERY], [_BOTH], [(1, 2)]] if warping.steps == "skipping" else _BRANCHES[warping.slope]
    if warping.steps == "asymmetric" and not warping.slope:
        branches = [[_TEMPLATE], [_BOTH], [_QUERY]]
    behind, weights = np.zeros((len(branches), 1 + REACH, 2), np.int64), np.zeros((len(branches), 1 + REACH), dtype)
    for index, branch in enumerate(branches):
        moves, end = np.array(branch), len(branch) + 1
        behind[index, :end] = moves.sum(axis=0) - np.cumsum([(0, 0), *branch], axis=0)
        weights[index, 0] = 0 if branch == [_BOTH] else penalty
        by_steps = {"symmetric": moves.sum(axis=1), "asymmetric": moves[:, 0].mean()}
        weights[index, 1:end] = by_steps.get(warping.steps, 1)
    return Pattern(np.array([len(branch) for branch in branches]), behind, weights)


def path_weight(warping: Warping, query_frames: Ints | int, template_frames: Ints | int) -> Ints | int:
    """What a distance is divided by, so that those of different lengths can be compared."""
    return query_frames + template_frames * (warping.steps in ("symmetric", "plain"))
