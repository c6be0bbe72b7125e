"""Neighbouring frames: splicing, and deltas as a projection of spliced frames."""

import numpy as np

from senone.arrays import Floats

_DELTA_WINDOW = 2


def splice(frames: Floats, context: int) -> Floats:
    """(T, D) to (T, (2 * context + 1) * D), repeating the first and last frame beyond the ends."""
    neighbours = np.arange(len(frames))[:, None] + np.arange(-context, context + 1)
    return frames.take(neighbours, axis=0, mode="clip").reshape(len(frames), (2 * context + 1) * frames.shape[1])


def moving_sum(values: Floats, reach: int) -> Floats:
    """(T,) the sum of the values up to `reach` frames away."""
    totals = np.cumsum(np.pad(values, (reach + 1, reach)), dtype=np.float64)
    return totals[2 * reach + 1 :] - totals[: len(values)]


def delta_projection(dimension: int, order: int) -> Floats:
    """(spliced dimension, (order + 1) * dimension): spliced frames to the frame and its regression coefficients."""
    slope = np.arange(-_DELTA_WINDOW, _DELTA_WINDOW + 1, dtype=np.float64)
    slope /= slope @ slope
    filters = [np.ones(1)]
    for _ in range(order):
        filters.append(np.convolve(filters[-1], slope))
    taps = np.column_stack([np.pad(taps, (len(filters[-1]) - len(taps)) // 2) for taps in filters])
    return np.kron(taps, np.eye(dimension)).astype(np.float32)
