"""Mixing the probabilities of the neural model with those of an n-gram model."""

from collections.abc import Sequence
from typing import NamedTuple

import numba
import numpy as np

from senone.arrays import Floats, Ints, offsets_of
from senone.language.ngram import BEGIN, END, FIRST_WORD, NgramModel
from senone.language.trie import ROOT, Trie, advance
from senone.lattice.rescoring import ABSENT, tokens_of
from senone.rnnlm.model import BOUNDARY, RARE, RnnLm

_EM_ROUNDS = 100


class Predictions(NamedTuple):
    """What each model charges for each known word of a text, and for the end of each sentence."""

    neural: Floats
    ngram: Floats

    def perplexity(self, weight: float) -> float:
        return float(np.exp(mix(self.neural, self.ngram, weight).sum() / max(len(self.ngram), 1)))

    def best_weight(self) -> float:
        """The neural model's share of the mixture with the lowest perplexity, by EM."""
        weight = 0.5
        for _ in range(_EM_ROUNDS if len(self.ngram) else 0):
            weight = min(weight * float(np.exp(mix(self.neural, self.ngram, weight) - self.neural).mean()), 1)
        return round(weight, 3)


def mix(neural: Floats, ngram: Floats, weight: float) -> Floats:
    """The costs of the mixture in which the neural model has this share."""
    with np.errstate(divide="ignore"):
        return -np.logaddexp(np.log(weight) - neural, np.log1p(-weight) - ngram)


def sharing_costs(neural: RnnLm, ngram: NgramModel, rows: Ints, unigram_costs: Floats) -> Floats:
    """For words with these rows: the rare ones divide their row's probability as the n-gram model's unigrams do."""
    rare_tokens = FIRST_WORD + np.flatnonzero(neural.rows(ngram.words) == RARE)
    total = np.logaddexp.reduce(-ngram.costs[rare_tokens + 1].astype(np.float64))
    return np.where(rows == RARE, np.maximum(unigram_costs + total, 0), 0)


def predict(neural: RnnLm, ngram: NgramModel, sentences: Sequence[Sequence[str]]) -> Predictions:
    """Words that the n-gram model lacks are not scored, as in its own perplexity."""
    lengths = np.array([len(sentence) + 1 for sentence in sentences], dtype=np.int64)
    words, offsets = [word for sentence in sentences for word in (*sentence, "")], offsets_of(lengths)
    rows, tokens = neural.rows(words), tokens_of(ngram, words)
    rows[offsets[1:] - 1], tokens[offsets[1:] - 1] = BOUNDARY, END
    costs = Predictions(sharing_costs(neural, ngram, rows, ngram.costs[tokens + 1]), np.zeros(len(words)))
    places, nodes = offsets[:-1], np.full(len(sentences), BEGIN + 1)
    memories, outputs = neural.start(len(sentences))
    while len(places):
        costs.neural[places] += neural.costs(outputs, rows[places])
        costs.ngram[places], nodes = advance_each(ngram.trie, nodes, tokens[places])
        going = rows[places] != BOUNDARY
        memories, outputs = neural.step(memories[going], rows[places[going]])
        places, nodes = places[going] + 1, nodes[going]
    return Predictions(*(each[tokens != ABSENT] for each in costs))


def advance_each(trie: Trie, nodes: Ints, tokens: Ints) -> tuple[Floats, Ints]:
    """The cost of each token after its history, and the new histories. An ABSENT token only backs off to the root."""
    costs, reached = np.zeros(len(nodes)), nodes.astype(np.int64)
    _advance_each(trie, reached, tokens.astype(np.int64), costs)
    return costs, reached


@numba.njit(cache=True, nogil=True)
def _advance_each(trie: Trie, nodes: Ints, tokens: Ints, costs: Floats) -> None:
    for index in range(len(nodes)):
        if tokens[index] != ABSENT:
            costs[index], nodes[index] = advance(trie, nodes[index], tokens[index])
        while tokens[index] == ABSENT and nodes[index] != ROOT:
            costs[index] += trie.backoffs[nodes[index]]
            nodes[index] = trie.suffixes[nodes[index]]
