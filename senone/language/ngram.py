"""The back-off n-gram model: its file, its perplexity and its word acceptor."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import NamedTuple, Self

import numpy as np

from senone.arrays import Floats, Ints, offsets_of
from senone.language.acceptor import EPSILON, WordAcceptor
from senone.language.trie import ROOT, Trie, advance, advance_all, link
from senone.language.word_arrays import load_word_arrays, save_word_arrays

# Tokens number the two ends of a sentence and then the model's words.
BEGIN, END, FIRST_WORD = 0, 1, 2
MARKERS = ("<s>", "</s>")
IMPOSSIBLE = float(np.float32(99 * math.log(10)))  # ARPA's stand-in for a probability of zero, as a cost

_FORMAT = "senone-ngram-1"
_ARRAYS = ("parents", "tokens", "costs", "backoffs")


@dataclass(frozen=True, eq=False)
class NgramModel:
    """N-grams of any order as the nodes of a trie. Costs are negative natural logs.

    Node 0 is the empty history. The others are sorted by parent and then by token, so shorter n-grams come first.
    Every token has a unigram.
    """

    words: tuple[str, ...]  # Without <s> and </s>. Word `i` is token `i + FIRST_WORD`.
    parents: Ints  # (nodes,) int32: the n-gram without its last token
    tokens: Ints  # (nodes,) int32: its last token
    costs: Floats  # (nodes,) float32: of that token after the others
    backoffs: Floats  # (nodes,) float32

    @cached_property
    def trie(self) -> Trie:
        return link(self.parents, self.tokens, self.costs, self.backoffs)

    @cached_property
    def levels(self) -> tuple[slice, ...]:
        """The nodes of the unigrams, of the bigrams, and so on."""
        bounds = [1]
        while bounds[-1] < len(self.parents):
            bounds.append(int(np.searchsorted(self.parents, np.int32(bounds[-1]))))
        return tuple(map(slice, bounds, bounds[1:]))

    @property
    def order(self) -> int:
        return len(self.levels)

    @property
    def sizes(self) -> tuple[int, ...]:
        """The number of n-grams of each order."""
        return tuple(level.stop - level.start for level in self.levels)

    @cached_property
    def token_of(self) -> dict[str, int]:
        return {word: token for token, word in enumerate(self.words, FIRST_WORD)}

    def lower_order_costs(self, nodes: slice) -> Floats:
        """The cost of each n-gram's last token after a history one word shorter. Not for unigrams."""
        return advance_all(self.trie, self.trie.suffixes[self.parents[nodes]], self.tokens[nodes])

    def history_costs(self) -> Floats:
        """(nodes,) the cost of meeting each n-gram in running text, by the chain rule."""
        totals = self.costs.astype(np.float64)
        totals[BEGIN + 1] = totals[END + 1]  # As many sentences begin as end.
        for level in self.levels[1:]:
            totals[level] += totals[self.parents[level]]
        return totals

    def save(self, path: Path) -> None:
        save_word_arrays(path, _FORMAT, self.words, {name: getattr(self, name) for name in _ARRAYS})

    @classmethod
    def load(cls, path: Path) -> Self:
        words, arrays = load_word_arrays(path, _FORMAT, _ARRAYS, "an", "n-gram model")
        return cls(words, *arrays)


class TrieBuilder:
    """Numbers the nodes of a model, one order after another."""

    def __init__(self, word_count: int) -> None:
        self._token_count = word_count + FIRST_WORD
        self._keys = [np.zeros(1, dtype=np.int64), np.arange(self._token_count, dtype=np.int64)]

    def add_order(self, parents: Ints, tokens: Ints) -> Ints:
        """The node of each n-gram of the next order, bigrams first. Repeated n-grams share a node."""
        keys, indices = np.unique(parents.astype(np.int64) * self._token_count + tokens, return_inverse=True)
        first_node = sum(map(len, self._keys))
        self._keys.append(keys)
        return (first_node + indices).astype(np.int32)

    def finish(self, words: Sequence[str]) -> NgramModel:
        """The model, with costs of zero for the caller to fill in."""
        parents, tokens = (part.astype(np.int32) for part in np.divmod(np.concatenate(self._keys), self._token_count))
        costs, backoffs = np.zeros((2, len(parents)), dtype=np.float32)
        return NgramModel(tuple(words), parents, tokens, costs, backoffs)


class Perplexity(NamedTuple):
    value: float  # Over the known words and the ends of sentences
    words: int  # All the words of the text, known or not
    unknown_words: int


def perplexity(model: NgramModel, sentences: Iterable[Sequence[str]]) -> Perplexity:
    """How well the model predicts a text. An unknown word is not scored, and the history starts afresh after it."""
    trie, total, scored, words, unknown = model.trie, 0.0, 0, 0, 0
    for sentence in sentences:
        node = BEGIN + 1
        words += len(sentence)
        for token in (*map(model.token_of.get, sentence), END):
            if token is None:
                node, unknown = ROOT, unknown + 1
            else:
                cost, node = advance(trie, node, token)
                total, scored = total + cost, scored + 1
    return Perplexity(math.exp(total / max(scored, 1)), words, unknown)


def ngram_acceptor(model: NgramModel, word_table: Sequence[str]) -> WordAcceptor:
    """The model over the words of a table, with back-off as epsilon arcs. Each state's arcs are sorted by word."""
    id_of = {word: index for index, word in enumerate(word_table) if index != EPSILON}
    node_words = np.array([-1, -1, *(id_of.get(word, -1) for word in model.words)])[model.tokens]
    parents, suffixes, start = model.parents, model.trie.suffixes, BEGIN + 1

    kept = ((node_words >= 0) | (model.tokens == END)) & (model.costs < IMPOSSIBLE)
    kept[[ROOT, start]] = True
    for level in model.levels:
        kept[level] &= kept[parents[level]]
    is_state = np.zeros(len(kept), dtype=bool)
    is_state[parents[kept]] = True
    is_state[start] |= model.backoffs[start] != 0  # No arc leads to the start that could carry this cost.

    # An n-gram that continues nowhere backs off at once, to the first of its suffixes that does.
    states = np.cumsum(is_state, dtype=np.int32) - 1
    tolls = np.zeros(len(kept), dtype=np.float32)
    for level in model.levels:
        passing = level.start + np.flatnonzero(~is_state[level])
        states[passing] = states[suffixes[passing]]
        tolls[passing] = model.backoffs[passing] + tolls[suffixes[passing]]

    ngrams = np.flatnonzero(kept & (node_words >= 0))
    histories = 1 + np.flatnonzero((is_state & (model.backoffs < IMPOSSIBLE))[1:])
    sources = states[np.concatenate([histories, parents[ngrams]])]
    reached = np.concatenate([suffixes[histories], ngrams])
    words = np.concatenate([np.full(len(histories), EPSILON), node_words[ngrams]])
    costs = np.concatenate([model.backoffs[histories], model.costs[ngrams]]) + tolls[reached]
    order = np.argsort(sources.astype(np.int64) * len(word_table) + words, kind="stable")

    endings = np.flatnonzero(kept & (model.tokens == END))
    final_costs = np.full(np.count_nonzero(is_state), np.inf, dtype=np.float32)
    final_costs[states[parents[endings]]] = model.costs[endings]
    return WordAcceptor(
        starts=states[[start]],
        arc_offsets=offsets_of(np.bincount(sources, minlength=len(final_costs))),
        arc_targets=states[reached[order]],
        arc_words=words[order].astype(np.int32),
        arc_costs=costs[order],
        final_costs=final_costs,
    )
