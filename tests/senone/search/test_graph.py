import numpy as np
import pytest

from senone.errors import InputError
from senone.hmm.alignment import Alignment
from senone.language.lexicon import Pronunciation
from senone.search.pronunciations import compile_lexicon, count_usage


def cheapest(paths):
    costs = {}
    for *path, cost in paths:
        costs[tuple(path)] = min(cost, costs.get(tuple(path), np.inf))
    return costs


def test_the_graph_has_exactly_the_paths_of_its_parts(world):
    graph, room = world.graph, len(world.scores) // world.hmm.num_steps * world.hmm.num_steps

    def walk(state, words, phones, senones, cost):
        if np.isfinite(graph.final_costs[state]):
            yield words, phones, senones, cost + graph.final_costs[state]
        for arc in range(graph.arc_offsets[state], graph.arc_offsets[state + 1]) if len(senones) < room else ():
            target, word = graph.arc_targets[arc], graph.arc_words[arc]
            yield from walk(
                target,
                (*words, word) if word else words,
                phones if graph.state_steps[target] else (*phones, graph.state_phones[target]),
                (*senones, graph.arc_senones[arc]),
                cost + graph.arc_costs[arc],
            )

    expected = cheapest(world.paths())
    assert len(expected) > 100
    assert cheapest(walk(0, (), (), (), 0)) == pytest.approx(expected, abs=1e-3)


def test_a_phone_that_the_model_lacks_is_named():
    with pytest.raises(InputError, match="pronounces X with the phone zh"):
        compile_lexicon({"X": (Pronunciation(("a", "zh")),)}, ["<eps>", "X"], ["SIL", "SPN", "a"])


def test_alignments_teach_pronunciations_and_pauses():
    names, lexicon = (
        ["SIL", "SPN", "a", "b"],
        {"X": (Pronunciation(("a",)), Pronunciation(("b",))), "Y": (Pronunciation(("a", "b")),)},
    )
    silence, lone_b, first_a, last_b = 0, 12, 9, 15
    runs = np.array([(phone, 0, 5) for phone in (silence, lone_b, first_a, last_b, silence)])
    usage = count_usage(Alignment.of([runs] * 9), [["X", "Y"]] * 9, lexicon, names)
    assert usage == {("", "", True): 9, ("X", "b", False): 9, ("Y", "a b", True): 9}
    learned = compile_lexicon(lexicon, ["<eps>", "X", "Y"], names, usage)
    np.testing.assert_allclose(learned.costs, [np.log(10), 0, 0])
    np.testing.assert_allclose(learned.silence_after, [1 / 2, 2 / 13, 11 / 13])
