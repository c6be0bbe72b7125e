import numpy as np
import pytest

from senone.errors import InputError
from senone.lattice.lattice import Weights
from senone.lattice.nbest import n_best
from senone.lattice.oracle import oracle_errors
from senone.lattice.paths import best_path, best_words
from senone.lattice.posteriors import arc_posteriors
from senone.lattice.pruning import prune_lattice
from senone.scoring.errors import count_errors
from tests.senone.lattice.random_lattices import (
    WEIGHTS,
    all_paths,
    assert_well_formed,
    make_lattice,
    origins_of,
    path_probabilities,
    random_lattice,
)


@pytest.fixture(params=range(24))
def lattice(request):
    return random_lattice(request.param)


def test_best_paths(lattice):
    grid = [Weights(1, 0), Weights(20, -1), Weights(8, 2)]
    assert best_path(lattice, WEIGHTS).tolist() == all_paths(lattice)[0][2]
    assert best_words(lattice, grid) == [all_paths(lattice, weights)[0][1] for weights in grid]


def test_n_best_lists(lattice):
    distinct = {}
    for cost, words, arcs in all_paths(lattice):
        distinct.setdefault(words, (pytest.approx(cost), words, arcs))
    for count in (1, 5, 10_000):
        found = [(each.cost, each.words, each.arcs.tolist()) for each in n_best(lattice, WEIGHTS, count)]
        assert found == list(distinct.values())[:count]


def test_n_best_among_countless_ties():
    lattice = make_lattice(range(201), [(node, node + 1, word, 0, 0) for node in range(200) for word in (1, 1, 2)])
    assert len({each.words for each in n_best(lattice, WEIGHTS, 50)}) == 50
    with pytest.raises(InputError, match="10,000"):
        n_best(lattice, WEIGHTS, 10**9)


def test_oracle_errors(lattice):
    paths = all_paths(lattice)
    for reference in [(), (1,), (2, -1, 3), (4, 4, 1, 2, 3, 1, 2, 2, 1), paths[-1][1]]:
        assert oracle_errors(lattice, reference) == min(count_errors(reference, words) for _, words, _ in paths)


def test_posteriors(lattice):
    paths, expected = all_paths(lattice), np.zeros(len(lattice.words))
    for (_, _, arcs), probability in zip(paths, path_probabilities(paths), strict=True):
        expected[arcs] += probability
    assert arc_posteriors(lattice, WEIGHTS) == pytest.approx(expected)


@pytest.mark.parametrize("beam", [0, 1.5, np.inf])
def test_pruning_keeps_just_the_arcs_of_paths_in_the_beam(lattice, beam):
    paths = all_paths(lattice)
    wanted = sorted({arc for cost, _, arcs in paths if cost <= paths[0][0] + beam for arc in arcs})
    pruned = prune_lattice(lattice, WEIGHTS, beam)
    assert_well_formed(pruned)
    assert origins_of(pruned).tolist() == wanted
    assert [path[:2] for path in all_paths(pruned)] == [path[:2] for path in paths if set(path[2]) <= set(wanted)]
