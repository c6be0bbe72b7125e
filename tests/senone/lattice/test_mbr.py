import itertools

import numpy as np
import pytest

from senone.lattice.lattice import Weights
from senone.lattice.mbr import mbr_words, timed_words
from senone.lattice.paths import best_words
from senone.scoring.errors import count_errors
from tests.senone.lattice.random_lattices import WEIGHTS, all_paths, make_lattice, path_probabilities, random_lattice

PLAIN = Weights(lm_weight=1.0)


def rivals(node=0):
    """The paths 1 2 (40%), 3 4 (35%) and 5 4 (25%), from `node` to `node + 3`."""
    arcs = [(0, 1, 1, 0.4), (0, 2, 3, 0.35), (0, 2, 5, 0.25), (1, 3, 2, 1), (2, 3, 4, 1)]
    return [(node + source, node + target, word, 0, -np.log(chance)) for source, target, word, chance in arcs]


def test_the_likeliest_words_need_not_be_a_path():
    lattice = make_lattice([0, 10, 14, 30], rivals())
    assert timed_words(lattice, PLAIN, mbr=False) == [(1, 0, 10, pytest.approx(0.4)), (2, 10, 30, pytest.approx(0.4))]
    assert timed_words(lattice, PLAIN, mbr=True) == [(1, 0, 10, pytest.approx(0.4)), (4, 14, 30, pytest.approx(0.6))]


def test_words_are_inserted_and_deleted():
    either = [(0, 1, 0, 0, 1.0), (0, 1, 1, 0, 1.1), (0, 1, 1, 0, 1.2)]
    nothing = [(1, 2, 2, 0, 1.0), (1, 2, 0, 0, 1.1), (1, 2, 0, 0, 1.2)]
    lattice = make_lattice([0, 10, 20], either + nothing)
    assert (best_words(lattice, [PLAIN]), mbr_words(lattice, PLAIN)) == ([(2,)], (1,))


def test_a_long_lattice_decodes_as_its_parts_do():
    frames = [0, *(30 * part + frame for part in range(300) for frame in (10, 14, 30))]
    lattice = make_lattice(frames, [arc for part in range(300) for arc in rivals(node=3 * part)])
    words = timed_words(lattice, PLAIN, mbr=True)
    assert [each.word for each in words] == [1, 4] * 300
    assert [each.confidence for each in words] == pytest.approx([0.4, 0.6] * 300, abs=1e-4)


def test_one_silence_can_outweigh_many_words():
    speech = [(node, node + 1, 1 + node % 3, 0, 0) for node in range(60)]
    lattice = make_lattice(range(0, 305, 5), [*speech, (0, 60, 0, 0, 0.1), (0, 60, 0, 0, 0.2)])
    assert mbr_words(lattice, PLAIN) == ()


def test_expected_errors_come_close_to_the_least_possible():
    totals = np.zeros(3)
    for seed in [seed for seed in range(100) if seed % 8 < 5]:
        lattice = random_lattice(seed, words=3)
        paths = all_paths(lattice)
        chances = path_probabilities(paths)
        anything = [words for length in range(5) for words in itertools.product([1, 2, 3], repeat=length)]
        risks = {words: chances @ [count_errors(words, path[1]) for path in paths] for words in anything}
        totals += risks[paths[0][1]], risks[mbr_words(lattice, WEIGHTS)], min(risks.values())
    best_path, found, least = totals
    assert found - least < 0.3 * (best_path - least)


@pytest.mark.parametrize("mbr", [False, True])
def test_times_are_in_order_and_confidences_are_probabilities(mbr):
    for lattice in map(random_lattice, range(200)):
        words = timed_words(lattice, WEIGHTS, mbr)
        edges = [0, *(frame for each in words for frame in (each.start, each.end)), lattice.node_frames[-1]]
        assert edges == sorted(edges)
        assert all(each.start < each.end and 0 <= each.confidence <= 1 for each in words)
        assert mbr or [tuple(each.word for each in words)] == best_words(lattice, [WEIGHTS])
