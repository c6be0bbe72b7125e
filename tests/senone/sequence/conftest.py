"""A random recogniser and one utterance, small enough to list every path."""

import itertools
import os
from dataclasses import dataclass

import numpy as np
import pytest

from senone.hmm.alignment import Alignment, even_runs
from senone.hmm.model import Hmm, estimate_transitions
from senone.hmm.tree import Tree
from senone.language.lexicon import Pronunciation, Usage
from senone.search.pronunciations import compile_lexicon
from senone.sequence.rivals import RivalSearch, unigram_graph
from senone.sequence.settings import DenominatorSettings

PHONES = ("SIL", "SPN", "a", "b")
LEXICON = {word: (Pronunciation(tuple(word.lower())),) for word in ("A", "AB", "B")}
TRANSCRIPTS = [["AB", "A"], ["A", "B", "A"]]
PROBABILITIES = {"A": 3 / 7, "AB": 1 / 7, "B": 1 / 7, "": 2 / 7}
EVERYTHING = {"beam": 1e3, "lattice_beam": 1e3}


class Table:
    """A scorer whose frames are their own scores."""

    def scores(self, frames):
        return frames


@dataclass
class World:
    hmm: Hmm
    scores: np.ndarray  # (rows, senones)
    lm_weight = 2.0

    def __post_init__(self):
        self.graph = unigram_graph(TRANSCRIPTS, LEXICON, self.hmm, Usage())
        pronunciations = compile_lexicon(LEXICON, ["", *LEXICON], PHONES)
        self.phones = {word: tuple(pronunciations.phones_of(index)) for index, word in enumerate(LEXICON)}
        self.said = self.phones["AB"] + self.phones["A"]

    def runs(self, phones):
        return Alignment.of([even_runs(np.array(phones), self.hmm.num_steps, 100)])

    def lattice(self, frames=None, scorer=None, **beams):
        settings = DenominatorSettings(lm_weight=self.lm_weight, **beams or EVERYTHING)
        search = RivalSearch(self.graph, self.hmm, scorer or Table(), settings)
        return search.lattice(self.scores if frames is None else frames, self.runs(self.said))

    def sentences(self, phones=(), cost=0.0):
        """Every (phones, cost) that may fit the rows, found without the graph. A pause is as likely as none."""
        for paused in (phones, (*phones, 0)):
            if len(paused) * self.hmm.num_steps <= len(self.scores):
                if paused:
                    yield paused, cost - np.log(PROBABILITIES[""] / 2)
                for word, more in self.phones.items():
                    yield from self.sentences(paused + more, cost - np.log(PROBABILITIES[word] / 2))

    def paths(self):
        """(paths, rows) senones and bases, (paths,) costs, and (paths,) whether each says the transcript."""
        (stay, leave), rows, found = self.hmm.transitions, len(self.scores), []
        for phones, cost in self.sentences():
            runs = self.runs(phones)
            senones = runs.senones(self.hmm.tree)
            for cuts in itertools.combinations(range(1, rows), len(senones) - 1):
                durations = np.diff([0, *cuts, rows])
                total = cost + ((durations - 1) * stay[senones] + leave[senones]).sum() / self.lm_weight
                found.append(
                    (senones.repeat(durations), runs.phones.repeat(durations) // 4, total, phones == self.said)
                )
        return map(np.array, zip(*found, strict=True))


@pytest.fixture(params=[1, 2])
def world(request):
    """Each root of its tree asks about one neighbour."""
    steps, random = request.param, np.random.default_rng(request.param)
    roots = len(PHONES) * steps
    questions = random.random((roots, len(PHONES))) < 0.5
    leaves = ~np.arange(2 * roots, dtype="i4").reshape(roots, 2)
    tree = Tree(
        np.arange(roots, dtype="i4").reshape(-1, steps), np.arange(roots, dtype="i4") % 2 * 2, questions, leaves
    )
    transitions = estimate_transitions(random.uniform(10, 30, 2 * roots), np.full(2 * roots, 6))
    return World(Hmm(PHONES, tree, transitions), random.normal(0, 2, (3 * steps + 2, 2 * roots)).astype("f4"))


@pytest.fixture
def k2():
    return __import__("k2") if os.environ.get("SENONE_REQUIRE_K2") else pytest.importorskip("k2")
