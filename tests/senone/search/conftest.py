"""A random recogniser small enough to solve by listing every path."""

import itertools
import os
from dataclasses import dataclass

import numpy as np
import pytest

from senone.hmm.model import Hmm, estimate_transitions
from senone.hmm.tree import Tree
from senone.language.acceptor import WordAcceptor
from senone.language.lexicon import Pronunciation, Usage
from senone.search.graph import build_graph
from senone.search.pronunciations import compile_lexicon

PHONES = ("SIL", "SPN", "a", "b", "c")
WORDS = ("<eps>", "A", "AB", "ABC", "ABBA", "C", "SEA")
SPELLINGS = {"A": ["a"], "AB": ["ab", "cb"], "ABC": ["abc"], "ABBA": ["ab"], "C": ["c"], "SEA": ["c", "ca"]}
LEXICON = {
    word: tuple(Pronunciation(tuple(each), 1 / (1 + i)) for i, each in enumerate(ways))
    for word, ways in SPELLINGS.items()
}


def random_tree(random, steps):
    """Each root asks two questions, one under the other."""
    roots = len(PHONES) * steps
    leaves = ~np.arange(3 * roots).reshape(roots, 3)
    children = np.concatenate([np.column_stack([leaves[:, 0], roots + np.arange(roots)]), leaves[:, 1:]])
    topics, questions = random.integers(0, 3, 2 * roots), random.random((2 * roots, len(PHONES))) < 0.5
    return Tree(np.arange(roots, dtype="i4").reshape(-1, steps), topics.astype("i4"), questions, children.astype("i4"))


def random_acceptor(random):
    """Three states with a few words each, and back-off arcs toward the last, which has them all."""
    words = [[0, *random.choice(np.arange(1, 7), 3, replace=False)] for _ in range(2)] + [list(range(1, 7))]
    targets = [state + 1 if word == 0 else random.integers(3) for state, row in enumerate(words) for word in row]
    costs, finals = random.random(14) * 2, [np.inf, random.random(), random.random()]
    arrays = [0], [0, 4, 8, 14], targets, np.concatenate(words), costs, finals
    return WordAcceptor(*map(np.array, arrays, ("i4", "i8", "i4", "i4", "f4", "f4")))


@dataclass
class World:
    hmm: Hmm
    acceptor: WordAcceptor
    scores: np.ndarray
    words = WORDS
    lexicon = LEXICON
    usage = Usage({("AB", "a b", True): 3, ("C", "c", False): 5, ("", "", True): 2})

    def __post_init__(self):
        self.pronunciations = compile_lexicon(LEXICON, WORDS, PHONES, self.usage)
        self.graph = build_graph(self.acceptor, self.pronunciations, self.hmm.tree)

    def paths(self):
        """Every (words, phones, senones, graph cost) that fits the frames, found without the graph."""
        acceptor, lexicon, room = self.acceptor, self.pronunciations, len(self.scores) // self.hmm.num_steps

        def pauses(probability):
            return [((), -np.log(1 - probability)), ((0,), -np.log(probability))]

        def extend(state, words, phones, cost):
            if len(phones) > room:
                return
            if phones and np.isfinite(acceptor.final_costs[state]):
                yield words, phones, self.senones(phones), cost + acceptor.final_costs[state]
            for arc in range(acceptor.arc_offsets[state], acceptor.arc_offsets[state + 1]):
                word, target, total = acceptor.arc_words[arc], acceptor.arc_targets[arc], cost + acceptor.arc_costs[arc]
                if word == 0:
                    yield from extend(target, words, phones, total)
                for way in range(lexicon.word_offsets[word], lexicon.word_offsets[word + 1]):
                    for pause, extra in pauses(lexicon.silence_after[way]):
                        spoken = (*phones, *lexicon.phones_of(way).tolist(), *pause)
                        yield from extend(target, (*words, word), spoken, total + lexicon.costs[way] + extra)

        for pause, cost in pauses(lexicon.silence_first):
            yield from extend(acceptor.starts[0], (), pause, cost)

    def senones(self, phones):
        tree, bases, found = self.hmm.tree, [0, *(phone // 4 for phone in phones), 0], []
        for index, phone in enumerate(phones):
            for node in tree.roots[phone // 4]:
                while node >= 0:
                    value = (bases[index], phone % 4, bases[index + 2])[tree.topics[node]]
                    node = tree.children[node, int(tree.questions[node, value])]
                found.append(~node)
        return tuple(found)

    def best_timing(self, senones):
        """The least acoustic cost over every way to share the frames among these states, and its durations."""
        stay, leave = self.hmm.transitions
        totals = np.vstack([np.zeros(self.scores.shape[1]), self.scores.cumsum(axis=0)])
        cuts = np.array(
            [
                (0, *each, len(self.scores))
                for each in itertools.combinations(range(1, len(self.scores)), len(senones) - 1)
            ]
        )
        senones, durations = list(senones), np.diff(cuts)
        costs = (
            totals[cuts[:, :-1], senones]
            - totals[cuts[:, 1:], senones]
            + (durations - 1) * stay[senones]
            + leave[senones]
        ).sum(axis=1)
        return costs.min(), durations[costs.argmin()]


@pytest.fixture(params=range(6))
def world(request):
    random = np.random.default_rng(request.param)
    steps = 1 + request.param % 3
    tree = random_tree(random, steps)
    hmm = Hmm(
        PHONES, tree, estimate_transitions(random.uniform(10, 30, tree.num_senones), np.full(tree.num_senones, 6))
    )
    return World(hmm, random_acceptor(random), random.normal(0, 4, (4 * steps - 1, tree.num_senones)).astype("f4"))


@pytest.fixture(params=["native", "k2"])
def engine(request):
    if request.param == "k2":
        request.getfixturevalue("k2")
    return request.param


@pytest.fixture
def k2():
    return __import__("k2") if os.environ.get("SENONE_REQUIRE_K2") else pytest.importorskip("k2")
