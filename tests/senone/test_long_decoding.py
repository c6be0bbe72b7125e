from itertools import product

import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from senone.long_decoding import join_lattices
from tests.senone.lattice.random_lattices import all_paths, random_lattice


@settings(derandomize=True, deadline=None, max_examples=30)
@given(st.lists(st.integers(0, 1000).filter(lambda seed: seed % 8 < 3), min_size=1, max_size=3))
def test_a_joined_lattice_has_every_sequence_of_its_pieces_paths(seeds):
    pieces = [random_lattice(seed) for seed in seeds]
    starts = np.cumsum([0, *(each.node_frames[-1] for each in pieces)]).tolist()
    joined = join_lattices(pieces, starts[:-1])
    expected = [
        (tuple(word for _, words, _ in paths for word in words), sum(cost for cost, _, _ in paths))
        for paths in product(*map(all_paths, pieces))
    ]
    found = sorted((tuple(words), cost) for cost, words, _ in all_paths(joined))
    assert [words for words, _ in found] == sorted(words for words, _ in expected)
    np.testing.assert_allclose([cost for _, cost in found], [cost for _, cost in sorted(expected)], atol=1e-4)
    assert joined.node_frames[-1] == starts[-1]
    np.testing.assert_array_equal(joined.phone_frames[joined.phone_offsets[:-1]], joined.node_frames[joined.sources])
