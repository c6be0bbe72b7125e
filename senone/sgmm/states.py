"""The M step for the substates, and splitting them."""

import numpy as np

from senone.arrays import Floats, Ints, offsets_of, rows_of, sum_rows
from senone.gmm.update import choose_splits
from senone.hmm.phones import SILENCE
from senone.hmm.tree import Tree
from senone.sgmm.model import Subspace, Substates, log_weights, weights_from
from senone.sums import Sums
from senone.tree.roots import senone_roots

PRIOR_FRAMES = 8  # Of the average of its phone's state, in each substate's vector.
_WEIGHT_PRIOR_FRAMES = 5
_MIN_FRAMES = 50  # A senone has at most one substate for this many.
_SPLIT_DEVIATIONS = 1  # How far each half moves, over all dimensions together.
_BLOCK_SUBSTATES = 512
_HALVINGS = 6


def update_substates(subspace: Subspace, sums: Sums, tree: Tree, prior_frames: float = PRIOR_FRAMES) -> Substates:
    """From `state_sums`: the weights, and a step of Newton's method for each vector."""
    offsets, _, vectors = subspace.substates
    counts, senones = sums["counts"].astype(np.float32), rows_of(offsets)
    frames, roots = counts.sum(axis=1), senone_roots(tree)[senones]
    centres = sum_rows(frames[:, None] * vectors, roots, tree.roots.size) / (np.bincount(roots, frames) + 1)[:, None]
    precision = prior_frames * _information(subspace, counts)
    linear = (sums["directions"] + centres[roots] @ precision).astype(np.float32)
    blocks = [slice(start, start + _BLOCK_SUBSTATES) for start in range(0, len(vectors), _BLOCK_SUBSTATES)]
    slopes = subspace.shared.weights[:, 1:]
    squares = slopes[:, :, None] * slopes[:, None, :]
    moved = [_step(subspace, squares, precision, vectors[rows], counts[rows], linear[rows]) for rows in blocks]
    weights = frames + _WEIGHT_PRIOR_FRAMES
    return Substates(offsets, (weights / np.bincount(senones, weights)[senones]).astype(np.float32), np.vstack(moved))


def split_substates(subspace: Subspace, substates: Substates, sums: Sums, tree: Tree, target: int) -> Substates:
    """Split the heaviest of the `substates` that were estimated from these sums, toward `target` in all."""
    offsets, weights, vectors = substates
    counts, senones = sums["counts"].astype(np.float32), rows_of(offsets)
    senone_frames = np.bincount(senones, counts.sum(axis=1)).astype(np.float64)
    splitting = choose_splits(offsets, weights, senone_frames, ~tree.roots[SILENCE], target, _MIN_FRAMES)
    parents, firsts = np.repeat(np.arange(len(weights)), 1 + splitting), offsets_of(1 + splitting)[:-1][splitting]
    size = vectors.shape[1]
    noise = np.random.RandomState(len(weights)).randn(len(firsts), size) * _SPLIT_DEVIATIONS / np.sqrt(size)
    shifts = noise @ np.linalg.inv(np.linalg.cholesky(_information(subspace, counts)))
    vectors = vectors[parents]
    vectors[firsts] += shifts
    vectors[firsts + 1] -= shifts
    offsets = offsets_of(np.bincount(senones[parents])).astype(np.int32)
    return Substates(offsets, np.where(splitting, weights / 2, weights)[parents], vectors)


def _information(subspace: Subspace, counts: Floats) -> Floats:
    """(S, S) what the average frame says about its substate's vector, through the means and through the weights."""
    slopes, frames = subspace.shared.weights[:, 1:].astype(np.float64), counts.sum(axis=1, dtype=np.float64)
    weights = weights_from(log_weights(subspace.shared.weights, subspace.substates.vectors)).astype(np.float64)
    centres = weights @ slopes
    total = np.tensordot(counts.sum(axis=0, dtype=np.float64), subspace.curvatures, 1)
    total += (slopes.T * (frames @ weights)) @ slopes - (centres.T * frames) @ centres
    return total / frames.sum() + 1e-3 * np.eye(len(total))


def _step(
    subspace: Subspace, squares: Floats, precision: Floats, vectors: Floats, counts: Floats, linear: Floats
) -> Floats:
    """Better vectors. The weights make the objective other than quadratic, so a step that lowers it is halved."""
    projections, frames = subspace.shared.weights, counts.sum(axis=1, keepdims=True)
    quadratic = np.tensordot(counts, subspace.curvatures, 1) + precision.astype(np.float32)
    before = log_weights(projections, vectors)
    weights, slopes = weights_from(before), projections[:, 1:]
    centres = weights @ slopes
    hessians = (
        quadratic + np.tensordot(frames * weights, squares, 1) - (frames * centres)[:, :, None] * centres[:, None]
    )
    pull = linear - np.einsum("mij,mj->mi", quadratic, vectors)
    steps = np.linalg.solve(hessians, (pull + (counts - frames * weights) @ slopes)[:, :, None])[:, :, 0]
    rises, bends = (pull * steps).sum(axis=1), (np.einsum("mij,mj->mi", quadratic, steps) * steps).sum(axis=1)

    moved = vectors.copy()
    waiting: Ints = np.arange(len(vectors))
    for halvings in range(_HALVINGS):
        length = 0.5**halvings
        tried = vectors[waiting] + length * steps[waiting]
        gains = (counts[waiting] * (log_weights(projections, tried) - before[waiting])).sum(axis=1)
        gains += length * rises[waiting] - length**2 / 2 * bends[waiting]
        moved[waiting[gains >= 0]] = tried[gains >= 0]
        waiting = waiting[~(gains >= 0)]
    return moved
