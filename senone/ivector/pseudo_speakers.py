"""Many short speakers made out of one, so that a network cannot learn a training speaker's i-vector by heart."""

import zlib
from collections.abc import Sequence

import numpy as np

_LENGTH_RANGE = 30  # The longest over the shortest.


def pseudo_speakers(lengths: Sequence[int], longest: int) -> list[list[int]]:
    """Deal utterances of these lengths into groups, each closed on reaching a random number of frames up to `longest`.

    They are shuffled, or in a corpus sorted by its prompts an i-vector would give the words away. The lengths are the
    seed, so a copy at another speed is dealt differently.
    """
    random = np.random.RandomState(zlib.crc32(np.array(lengths, "<i8").tobytes()))
    groups: list[list[int]] = []
    room = 0.0
    for index in random.permutation(len(lengths)).tolist():
        if room <= 0:
            groups.append([])
            room = longest / _LENGTH_RANGE ** random.random_sample()
        groups[-1].append(index)
        room -= lengths[index]
    return groups
