"""Statistics for a tree with fewer states a phone than the alignment has."""

import numpy as np

from senone.arrays import Floats, offsets_of, rows_of, sum_rows
from senone.hmm.alignment import Alignment
from senone.hmm.phones import SILENCE
from senone.sums import Sums
from senone.tree.stats import context_sums

_PARTS = 3


def phone_sums(alignment: Alignment, frames: Floats, num_steps: int, right_context: bool) -> Sums:
    """Each phone is one observation for each of its new states: the means of some of its thirds, side by side.

    That keeps how it begins and ends, which is where its neighbours show.
    """
    durations = alignment.with_steps(_PARTS).durations
    means = sum_rows(frames, rows_of(offsets_of(durations)), len(durations)) / np.maximum(durations, 1)[:, None]
    parts = np.arange(num_steps)[:, None] + np.arange(_PARTS - num_steps + 1)
    observations = means.reshape(-1, _PARTS, frames.shape[1])[:, parts].reshape(-1, parts.shape[1] * frames.shape[1])
    contexts = alignment.with_steps(num_steps).contexts()
    if not right_context:
        contexts[:, 2] = SILENCE
    return context_sums(contexts, np.ones(len(contexts), dtype=np.int32), observations)
