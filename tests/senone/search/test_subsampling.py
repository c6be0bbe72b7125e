from dataclasses import dataclass

import numpy as np
import pytest

from senone.search.aligner import best_paths
from senone.search.native import BeamSearch
from senone.search.settings import Beams
from senone.search.trellis import alignment_of


@dataclass
class EveryNth:
    subsampling: int

    def scores(self, frames):
        return frames[:: self.subsampling]


@pytest.mark.parametrize("subsampling", [2, 3])
def test_a_subsampled_path_is_the_plain_one_with_longer_steps(world, subsampling):
    search = BeamSearch(world.graph, world.hmm.transitions, 1, Beams(beam=100, lattice_beam=0))

    def aligned(subsampling, *utterances):
        offsets = np.cumsum([0, *map(len, utterances)])
        steps, _ = best_paths(search, EveryNth(subsampling), np.concatenate(utterances), offsets, np.zeros(3, int))
        return alignment_of(steps, offsets, world.graph)

    long = np.repeat(world.scores, subsampling, axis=0)
    plain, slow = aligned(1, world.scores, long[:0], world.scores), aligned(subsampling, long[:-1], long[:0], long)
    expected = plain.durations * subsampling
    expected[plain.offsets[1] - 1] -= 1
    np.testing.assert_equal(slow, plain._replace(durations=expected))
