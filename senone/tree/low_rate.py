"""Statistics for a tree with fewer states a phone than the alignment has."""

import numpy as np

from senone.arrays import Floats, Ints, offsets_of, rows_of, sum_rows
from senone.hmm.alignment import Alignment
from senone.hmm.phones import GARBAGE, POSITIONS, SILENCE
from senone.sums import Sums
from senone.tree.stats import context_sums

_PARTS = 3  # Also the most states.
_FITTING_SHARE = 0.8  # The other phones borrow time from their neighbours.


def count_fitting(alignment: Alignment, subsampling: int) -> Ints:
    """(4,) how many phones of speech last at least 0, 1, 2 and 3 outputs."""
    _, phones, _, durations = alignment.whole_phones()
    return (durations[phones // POSITIONS > GARBAGE, None] >= subsampling * np.arange(_PARTS + 1)).sum(axis=0)


def choose_states(fitting: Ints) -> int:
    """Slow speech has room for more states, which tell a phone's start from its end and curb insertions."""
    return 1 + int(np.count_nonzero(fitting[2:] > _FITTING_SHARE * fitting[0]))


def phone_sums(alignment: Alignment, frames: Floats, num_steps: int, right_context: bool) -> Sums:
    """Each phone is one observation for each of its new states: the means of some of its thirds, side by side.

    That keeps how it begins and ends, which is where its neighbours show.
    """
    durations = alignment.with_steps(_PARTS).durations
    offsets = offsets_of(durations)
    means = sum_rows(frames, rows_of(offsets), len(durations)) / np.maximum(durations, 1)[:, None]
    means[durations == 0] = frames[offsets[:-1][durations == 0]]  # A phone of under three frames.
    parts = np.arange(num_steps)[:, None] + np.arange(_PARTS - num_steps + 1)
    observations = means.reshape(-1, _PARTS, frames.shape[1])[:, parts].reshape(-1, parts.shape[1] * frames.shape[1])
    contexts = alignment.with_steps(num_steps).contexts()
    if not right_context:
        contexts[:, 2] = SILENCE
    return context_sums(contexts, np.ones(len(contexts), dtype=np.int32), observations)
