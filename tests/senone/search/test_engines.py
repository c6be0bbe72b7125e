from dataclasses import replace

import numpy as np
import pytest

from senone.hmm.scores import TABLE
from senone.lattice.lattice import Weights
from senone.lattice.nbest import n_best
from senone.lattice.paths import arc_costs, best_path, best_words
from senone.search.engines import LatticeSearch
from senone.search.native import BeamSearch
from senone.search.settings import Beams, SearchSettings

WEIGHT = 4
WIDE = {"beam": 1000, "max_active": 100_000, "lm_weight": WEIGHT}


def lattices(world, tables, **settings):
    return list(LatticeSearch(world.graph, world.hmm.transitions, SearchSettings(**WIDE | settings)).lattices(tables))


def test_the_best_path_is_the_best_of_all(world, engine):
    timed = [(words, phones, cost, *world.best_timing(senones)) for words, phones, senones, cost in world.paths()]
    words, phones, graph_cost, acoustic_cost, durations = min(timed, key=lambda path: path[2] + path[3] / WEIGHT)
    [lattice] = lattices(world, [world.scores], engine=engine)
    arcs = best_path(lattice, Weights(WEIGHT))
    assert best_words(lattice, [Weights(WEIGHT)]) == [words]
    assert lattice.graph_costs[arcs].sum() == pytest.approx(graph_cost, abs=1e-3)
    assert lattice.acoustic_costs[arcs].sum() == pytest.approx(acoustic_cost, abs=1e-3)
    inside = np.concatenate([np.arange(*lattice.phone_offsets[arc : arc + 2]) for arc in arcs])
    assert tuple(lattice.phones[inside]) == phones
    np.testing.assert_array_equal(
        lattice.phone_frames[inside], (durations.cumsum() - durations)[:: world.hmm.num_steps]
    )


def test_a_lattice_holds_the_runners_up_and_nothing_better_than_is_true(world, engine):
    true = {}
    for words, _, senones, cost in world.paths():
        true[words] = min(true.get(words, np.inf), cost + world.best_timing(senones)[0] / WEIGHT)
    [lattice] = lattices(world, [world.scores], engine=engine, lattice_beam=8)
    found = {each.words: each.cost for each in n_best(lattice, Weights(WEIGHT), 1000)}
    assert all(cost > true[words] - 1e-3 for words, cost in found.items())
    for words in sorted(true, key=true.get)[:3]:
        assert found[words] == pytest.approx(true[words], abs=1e-3)
    assert (lattice.sources < lattice.targets).all() and (np.diff(lattice.sources) >= 0).all()
    assert set(lattice.sources) == set(range(len(lattice.node_frames) - 1))
    assert set(lattice.targets) == set(range(1, len(lattice.node_frames)))


def test_the_engines_agree_on_a_batch_with_empty_and_cut_off_utterances(world, k2):
    random = np.random.default_rng(1)
    tables = [random.normal(0, 4, (length, world.scores.shape[1])).astype("f4") for length in (40, 0, 1, 150, 90)]
    for ours, theirs, table in zip(
        lattices(world, tables, engine="native"), lattices(world, tables, engine="k2"), tables, strict=True
    ):
        assert ours.node_frames[-1] == theirs.node_frames[-1] == len(table)
        assert best_words(ours, [Weights(WEIGHT)]) == best_words(theirs, [Weights(WEIGHT)])
        costs = [arc_costs(each, Weights(WEIGHT))[best_path(each, Weights(WEIGHT))].sum() for each in (ours, theirs)]
        assert costs[0] == pytest.approx(costs[1], abs=1e-2)


def test_a_batch_in_full_buffers_has_each_utterances_own_best_path(world):
    scores, offsets = np.random.default_rng(3).normal(0, 4, (200, world.scores.shape[1])).astype("f4"), [0, 90, 90, 200]
    roomy, cramped = (BeamSearch(world.graph, world.hmm.transitions, WEIGHT, Beams(lattice_beam=0)) for _ in range(2))
    cramped._tokens, cramped._links = cramped._tokens[:8], cramped._links[:8]
    steps, complete = cramped.best_paths(scores, TABLE, np.array(offsets), np.zeros(3, dtype=np.int64))
    expected = [roomy.search(each)[0].steps for each in np.split(scores, offsets[1:-1])]
    np.testing.assert_array_equal(steps, np.concatenate(expected))
    assert complete.tolist() == [True, False, True]


@pytest.mark.parametrize("lattice_beam", [0, 3])
def test_frames_in_pieces_and_full_buffers_change_nothing(world, lattice_beam):
    world = replace(world, scores=np.random.default_rng(2).normal(0, 4, (300, world.scores.shape[1])).astype("f4"))
    roomy, cramped = (
        BeamSearch(world.graph, world.hmm.transitions, WEIGHT, Beams(lattice_beam=lattice_beam)) for _ in range(2)
    )
    cramped._tokens, cramped._links = cramped._tokens[:8], cramped._links[:8]
    cramped.start()
    for piece in np.array_split(world.scores, 7):
        cramped.advance(piece)
    np.testing.assert_array_equal(cramped.finish()[0], roomy.search(world.scores)[0])


@pytest.mark.parametrize("most", [1, 300, 10**9])
def test_k2_takes_any_limit_on_active_states(world, k2, most):
    [lattice] = lattices(world, [world.scores], engine="k2", max_active=most)
    assert lattice.node_frames[-1] == len(world.scores)
