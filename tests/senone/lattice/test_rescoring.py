import numpy as np
import pytest

from senone.language.kneser_ney import estimate_ngram
from senone.language.settings import NgramSettings
from senone.lattice.rescoring import Rescorer
from tests.senone.language.oracles import Table, random_text
from tests.senone.lattice.random_lattices import all_paths, assert_well_formed, make_lattice, origins_of, random_lattice

TABLE = ("<eps>", "W3", "W0", "W2", "W1")
TEXT = random_text(0, sentences=60, words=5)
OLD = estimate_ngram(TEXT[:30], NgramSettings(order=3, max_ngrams=12))
NEW = estimate_ngram(TEXT, NgramSettings(order=4, max_ngrams=120))


def costs_by_origin(lattice):
    """Each path's cost and words, keyed by its phones, which number the arcs of the first lattice."""
    origins = origins_of(lattice)
    return {tuple(origins[arcs]): (cost, words) for cost, words, arcs in all_paths(lattice)}


@pytest.mark.parametrize("seed", range(14))
def test_every_path_changes_by_the_difference_between_the_models(seed):
    lattice, old, new = random_lattice(seed), Table.of(OLD), Table.of(NEW)
    rescored = Rescorer(OLD, NEW, TABLE, max_histories=200).rescore(lattice)
    assert_well_formed(rescored)
    expected = {}
    for path, (cost, words) in costs_by_origin(lattice).items():
        sentence = [TABLE[word] for word in words]
        change = new.sentence_cost(sentence) - old.sentence_cost(sentence) if path else 0
        expected[path] = (pytest.approx(cost + change, abs=1e-4), words)
    assert costs_by_origin(rescored) == expected


@pytest.mark.parametrize("limit", [1, 2])
def test_growth_is_bounded_and_no_path_is_lost(limit):
    lattice = random_lattice(6)
    rescored = Rescorer(OLD, NEW, TABLE, max_histories=limit).rescore(lattice)
    assert_well_formed(rescored)
    assert len(rescored.words) <= limit * len(lattice.words)
    assert costs_by_origin(rescored).keys() == costs_by_origin(lattice).keys()


def test_a_word_that_the_new_model_lacks_keeps_its_old_unigram():
    new = estimate_ngram([[word for word in words if word != "W3"] for words in TEXT], NgramSettings())
    lattice = make_lattice([0, 5, 10, 15], [(0, 1, 2, 0, 0), (1, 2, 1, 0, 0), (2, 3, 4, 0, 0)])
    before, after = Table.of(OLD), Table.of(new)
    after.costs["W3",] = before.costs["W3",]
    change = after.sentence_cost(["W0", "W3", "W1"]) - before.sentence_cost(["W0", "W3", "W1"])
    assert np.sum(Rescorer(OLD, new, TABLE).rescore(lattice).graph_costs) == pytest.approx(change, abs=1e-4)
