"""Statistics for a tree with one state a phone, from an alignment with several."""

import numpy as np

from senone.arrays import Floats, offsets_of, rows_of, sum_rows
from senone.hmm.alignment import Alignment
from senone.hmm.phones import SILENCE
from senone.sums import Sums
from senone.tree.stats import context_sums


def phone_sums(alignment: Alignment, frames: Floats, num_steps: int, right_context: bool) -> Sums:
    """Each phone is one observation: the means of its states side by side, which keeps how it begins and ends."""
    means = sum_rows(frames, rows_of(offsets_of(alignment.durations)), len(alignment.durations))
    means = (means / alignment.durations[:, None]).reshape(-1, num_steps * frames.shape[1])
    contexts = alignment.whole_phones().contexts()
    if not right_context:
        contexts[:, 2] = SILENCE
    return context_sums(contexts, np.ones(len(contexts), dtype=np.int32), means)
