"""Single-Gaussian statistics of each triphone state, and the likelihood of pooling them."""

import numpy as np

from senone.arrays import Floats, Ints, sum_rows
from senone.hmm.alignment import Alignment
from senone.sums import Sums

_KEY_SHAPE = (1 << 16, 1 << 18, 1 << 16, 1 << 8)  # left, phone, right, step


def triphone_sums(alignment: Alignment, frames: Floats) -> Sums:
    """Rows of `moments` are [count, sum of x, sum of x squared], one for each context seen in the aligned `frames`."""
    return context_sums(alignment.contexts(), alignment.durations, frames)


def context_sums(contexts: Ints, durations: Ints, frames: Floats) -> Sums:
    """The same, from the (runs, 4) contexts and (runs,) durations of the frames' runs."""
    keys, rows = np.unique(np.ravel_multi_index(tuple(contexts.T), _KEY_SHAPE), return_inverse=True)
    frame_rows = np.repeat(rows, durations)
    counts = np.bincount(frame_rows, minlength=len(keys))
    totals = [sum_rows(power, frame_rows, len(keys)) for power in (frames, np.square(frames))]
    return Sums.of(keys=keys, moments=np.column_stack([counts, *totals]))


def contexts_of(sums: Sums) -> Ints:
    """(rows, 4) left, phone, right and step."""
    assert sums.keys is not None
    return np.column_stack(np.unravel_index(sums.keys, _KEY_SHAPE))


def pooled_likelihood(moments: Floats, floor: Floats) -> Floats:
    """(..., 1 + 2D) to (...,): the log-likelihood of the frames under their own Gaussian, up to a constant a frame."""
    counts, dimension = moments[..., 0], len(floor)
    scaled = moments[..., 1:] / np.maximum(counts, 1e-9)[..., None]
    variances = np.maximum(scaled[..., dimension:] - np.square(scaled[..., :dimension]), floor)
    return -0.5 * counts * np.log(variances.astype(np.float32)).sum(axis=-1, dtype=np.float64)


def variance_floor(moments: Floats) -> Floats:
    """(D,) a hundredth of the variance of all the frames."""
    total = moments.sum(axis=0)
    mean, square = np.split(total[1:] / total[0], 2)
    return 0.01 * (square - mean**2) + 1e-10
