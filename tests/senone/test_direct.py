import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from senone.direct import Hypothesis, lattice_from
from senone.lattice.lattice import Weights
from senone.lattice.mbr import timed_words
from senone.lattice.paths import best_words
from tests.senone.lattice.random_lattices import all_paths


@settings(derandomize=True, deadline=None, max_examples=50)
@given(st.lists(st.lists(st.integers(1, 5), max_size=4), min_size=1, max_size=4), st.booleans())
def test_each_hypothesis_is_a_path(sentences, timed):
    hypotheses = [
        Hypothesis(words, 10 * rank, 1, [(5 * k, 5 * k + word) for k, word in enumerate(words)] if timed else None)
        for rank, words in enumerate(sentences)
    ]
    lattice = lattice_from(hypotheses, 20)
    assert sorted(list(words) for _, words, _ in all_paths(lattice)) == sorted(sentences)
    assert (lattice.sources < lattice.targets).all() and (np.diff(lattice.node_frames) >= 0).all()
    assert lattice.acoustic_costs.sum() == pytest.approx(sum(each.acoustic_cost for each in hypotheses))
    best = timed_words(lattice, Weights(1), mbr=False)
    assert [each.word for each in best] == sentences[0]
    assert not timed or [each[1:3] for each in best] == hypotheses[0].spans


def test_no_hypothesis_is_no_words():
    assert best_words(lattice_from([], 7), [Weights(1)]) == [()]
    assert timed_words(lattice_from([], 7), Weights(1), mbr=False) == []
