import numpy as np
import pytest

from senone.language.kneser_ney import estimate_ngram
from senone.language.settings import NgramSettings
from senone.lattice.rescoring import TYPICAL_WEIGHTS
from senone.lattice.settings import NeuralRescoringSettings
from senone.rnnlm import rescoring
from senone.rnnlm.model import BOUNDARY, Layers, RnnLm
from tests.senone.language.oracles import Table
from tests.senone.lattice.random_lattices import all_paths, assert_well_formed, make_lattice, origins_of, random_lattice
from tests.senone.lattice.test_rescoring import NEW, OLD, TABLE, TEXT, costs_by_origin

SHAPES = (5, 6), (5,), (10, 16), (16,), (4, 6)
NEURAL = RnnLm(("W0", "W2", "W9"), Layers(*(np.random.default_rng(0).normal(size=s).astype("f4") for s in SHAPES)))
EXACT = {"weight": 0.4, "history_words": 8, "max_histories": 300, "beam": 1000}
LATTICES = [random_lattice(seed) for seed in range(16)]


def rescore(lattices, new=NEW, **changes):
    settings = NeuralRescoringSettings(**EXACT | changes)
    rescored = rescoring.NeuralRescorer(OLD, new, NEURAL, TABLE, settings).rescore_all(lattices)
    for lattice in rescored:
        assert_well_formed(lattice)
    return rescored


def change(words, new, rare_total):
    """Word by word, with each model asked about the whole history."""
    sentence = [TABLE[word] for word in words]
    (memories, outputs), cost = NEURAL.start(1), 0
    for place, word in enumerate([*sentence, "</s>"]):
        row = np.array([BOUNDARY]) if word == "</s>" else NEURAL.rows([word])
        neural = np.exp(-float(NEURAL.costs(outputs, row)[0]))
        if word not in (*NEURAL.words, "</s>"):
            neural *= min(new.probability((), word) / rare_total, 1)
        cost -= np.log(0.4 * neural + 0.6 * new.probability(("<s>", *sentence[:place]), word))
        memories, outputs = NEURAL.step(memories, row)
    return cost - Table.of(OLD).sentence_cost(sentence)


@pytest.mark.parametrize("lacking", [None, "W3", "W2"])
def test_every_path_gets_the_cost_of_the_mixture(lacking):
    model = estimate_ngram([[word for word in words if word != lacking] for words in TEXT], NgramSettings(order=4))
    new = Table.of(model)
    rare_total = sum(new.probability((), word) for word in model.words if word not in NEURAL.words)
    if lacking:
        new.costs[lacking,] = Table.of(OLD).costs[lacking,]
    for lattice, rescored in zip(LATTICES[:7], rescore(LATTICES[:7], model), strict=True):
        assert costs_by_origin(rescored) == {
            path: (pytest.approx(cost + (change(words, new, rare_total) if path else 0), abs=1e-3), words)
            for path, (cost, words) in costs_by_origin(lattice).items()
        }


@pytest.mark.parametrize("changes", [{"max_histories": 1}, {"max_histories": 2}, {"history_words": 1}])
def test_sharing_histories_loses_no_path_and_keeps_the_cost_of_the_best_true(changes):
    for lattice, shared, exact in zip(LATTICES, rescore(LATTICES, **changes), rescore(LATTICES), strict=True):
        assert len(shared.words) <= changes.get("max_histories", len(TABLE)) * len(lattice.words)
        found, true = costs_by_origin(shared), costs_by_origin(exact)
        assert found.keys() == true.keys()
        best = tuple(origins_of(shared)[all_paths(shared, TYPICAL_WEIGHTS)[0][2]])
        assert found[best][0] == pytest.approx(true[best][0], abs=1e-3)


def test_a_path_borrows_the_history_that_ends_as_its_own_does():
    # Two first words and two second words make four histories, and there is room for two.
    arcs = [(0, 1, 1, 0, 0), (0, 1, 2, 0, 50), (1, 2, 3, 0, 0), (1, 2, 4, 0, 0), (2, 3, 1, 0, 0)]
    (rescored,) = rescore([make_lattice([0, 5, 10, 15], arcs)], max_histories=2)
    second = rescored.node_frames[rescored.targets] == 10
    assert second.sum() == 4
    assert len(set(zip(rescored.words[second], rescored.targets[second], strict=True))) == 2


def test_the_beam_drops_paths_and_changes_no_cost():
    pruned = rescore(LATTICES, beam=1.5)
    assert sum(len(all_paths(each)) for each in pruned) < sum(len(all_paths(each)) for each in LATTICES) / 2
    for narrow, exact in zip(pruned, rescore(LATTICES), strict=True):
        true = costs_by_origin(exact)
        assert all(
            cost == pytest.approx(true[path][0], abs=1e-3) for path, (cost, _) in costs_by_origin(narrow).items()
        )


def test_batches_change_nothing(monkeypatch):
    together = rescore(LATTICES, max_histories=3)
    monkeypatch.setattr(rescoring, "_BATCH_COPIES", 1)
    for one, other in zip(together, rescore(LATTICES, max_histories=3), strict=True):
        assert all(np.allclose(*pair, atol=1e-4) for pair in zip(one, other, strict=True))
    assert rescore([]) == []
