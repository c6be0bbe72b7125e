import numpy as np
import pytest

from senone.lattice.combination import COMBINED_WEIGHTS, candidate_shares, combine
from senone.lattice.lattice import Weights
from senone.lattice.mbr import timed_words
from senone.lattice.pruning import NEGLIGIBLE, prune_lattice
from tests.senone.lattice.random_lattices import (
    all_paths,
    assert_well_formed,
    make_lattice,
    path_probabilities,
    random_lattice,
)

WEIGHTS, SHARES = [Weights(8, 0.3), Weights(15, -1), Weights(4, 2)], [0.5, 0.3, 0.2]


def described(lattice, arcs):
    return [(lattice.words[arc], *lattice.phones[slice(*lattice.phone_offsets[arc : arc + 2])]) for arc in arcs]


@pytest.mark.parametrize("seed", range(12))
def test_each_path_has_its_own_posterior_times_its_members_share(seed):
    members = [random_lattice(seed + 11 * index) for index in range(3)]
    union = combine(members, WEIGHTS, SHARES)
    assert_well_formed(union)
    expected = []
    for lattice, weights, share in zip(members, WEIGHTS, SHARES, strict=True):
        lattice = prune_lattice(lattice, weights, NEGLIGIBLE)
        paths = all_paths(lattice, weights) if len(lattice.words) else []
        for (_, _, arcs), posterior in zip(paths, path_probabilities(paths), strict=True):
            expected.append((described(lattice, arcs), share * posterior))
    found = sorted((described(union, arcs), np.exp(-cost)) for cost, _, arcs in all_paths(union, COMBINED_WEIGHTS))
    assert found == [(path, pytest.approx(probability, rel=1e-4)) for path, probability in sorted(expected)]


def test_members_that_each_make_one_error_outvote_it():
    def sentence(words, shift, cost):
        arcs = [(place, place + 1, word, cost, 1) for place, word in enumerate(words)]
        return make_lattice([0, 10 + shift, 20 + shift, 30], arcs)

    members = [sentence((4, 2, 3), 0, 900), sentence((1, 4, 3), 2, -50), sentence((1, 2, 0), -1, 0)]
    words = timed_words(combine(members, WEIGHTS, [0.4, 0.3, 0.3]), COMBINED_WEIGHTS, mbr=True)
    assert [each.word for each in words] == [1, 2, 3]
    assert [each.confidence for each in words] == pytest.approx([0.6, 0.7, 0.7], abs=1e-3)


def test_in_a_long_recording_a_less_certain_member_still_votes():
    def recording(*choices):
        arcs = [(place, place + 1, word, 0, -np.log(share)) for place in range(60) for word, share in choices]
        return make_lattice(list(range(0, 610, 10)), arcs)

    members = [recording((1, 0.6), (2, 0.4)), recording((3, 1.0))]
    words = timed_words(combine(members, WEIGHTS[:2], [0.8, 0.2]), COMBINED_WEIGHTS, mbr=True)
    assert [each.word for each in words] == [1] * 60


def test_members_that_recognised_nothing_give_nothing():
    assert len(combine([make_lattice([0], [])] * 3, WEIGHTS, SHARES).node_frames) == 1


def test_no_way_of_sharing_favours_more_errors():
    shares = candidate_shares(np.array([30, 0, 10]))
    assert shares.sum(axis=1) == pytest.approx(1)
    assert (shares[:, 1] >= shares[:, 2]).all() and (shares[:, 2] >= shares[:, 0]).all()
    assert shares[:, 1].min() == pytest.approx(1 / 3) and shares[:, 1].max() > 0.99
