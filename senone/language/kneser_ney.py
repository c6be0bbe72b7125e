"""Interpolated modified Kneser-Ney estimation (Chen and Goodman, 1998)."""

from array import array
from collections import defaultdict
from collections.abc import Iterable, Sequence
from itertools import count

import numpy as np

from senone.arrays import Floats, Ints
from senone.errors import InputError
from senone.language.ngram import BEGIN, END, FIRST_WORD, IMPOSSIBLE, MARKERS, NgramModel, TrieBuilder
from senone.language.pruning import prune
from senone.language.settings import NgramSettings

# For counts of 0, 1, 2 and more, where the text is too small or too regular to estimate them.
_FALLBACK_DISCOUNTS = np.array([0.0, 0.5, 1.0, 1.5])


def estimate_ngram(
    sentences: Iterable[Sequence[str]], settings: NgramSettings, vocabulary: Iterable[str] = ()
) -> NgramModel:
    """A model of normalised sentences. Words of `vocabulary` that the text lacks get a small probability too."""
    words, text = _number_words(sentences, vocabulary)
    model, occurrences = _count_ngrams(words, text, settings.order)
    _smooth(model, occurrences)
    if settings.max_ngrams is None:
        return model
    return prune(model, settings.max_ngrams, occurrences)


def _number_words(sentences: Iterable[Sequence[str]], vocabulary: Iterable[str]) -> tuple[list[str], Ints]:
    """The sorted words, and the text as one run of tokens with each sentence between BEGIN and END."""
    number_of: dict[str, int] = defaultdict(count(FIRST_WORD).__next__)
    numbers = array("i")
    for sentence in sentences:
        if sentence:
            numbers.extend([BEGIN, *map(number_of.__getitem__, sentence), END])
    if not numbers:
        raise InputError("cannot estimate a language model: the text has no words")
    words = sorted({*number_of, *vocabulary}.difference(MARKERS))
    token_of = {word: token for token, word in enumerate(words, FIRST_WORD)}
    text = np.array([BEGIN, END, *(token_of.get(word, -1) for word in number_of)], dtype=np.int32)[numbers]
    return words, text[text >= 0]  # Without any markers that the text spelled out.


def _count_ngrams(words: list[str], text: Ints, order: int) -> tuple[NgramModel, Ints]:
    """A model with a node for each n-gram of the text, and (nodes,) how often each occurs."""
    builder = TrieBuilder(len(words))
    ends = np.arange(len(text))  # Where in the text each n-gram ends
    nodes: Ints = text + 1
    counts = [np.array([np.count_nonzero(text != BEGIN)]), np.bincount(text, minlength=len(words) + FIRST_WORD)]
    for _ in range(1, order):
        continues = text[ends] != END
        ends = ends[continues] + 1
        nodes = builder.add_order(nodes[continues], text[ends])
        counts.append(np.bincount(nodes - sum(map(len, counts))))
    return builder.finish(words), np.concatenate(counts)


def _smooth(model: NgramModel, occurrences: Ints) -> None:
    """Fill in the model's costs."""
    suffixes, size = model.trie.suffixes, len(occurrences)
    # An n-gram counts once for each word that it follows. Where the model sees none, it keeps its plain count.
    predecessors = np.bincount(suffixes, minlength=size)
    counts = np.where(predecessors > 0, predecessors, occurrences)
    counts[BEGIN + 1] = 0

    probabilities = np.full(size, 1 / (len(model.words) + 1))  # The root's entry is what unigrams back off to.
    for level in model.levels:
        parents = model.parents[level]
        discounts = _discounts(counts[level])[np.minimum(counts[level], 3)]
        totals = np.bincount(parents, counts[level])[parents]
        reserved = np.bincount(parents, discounts)[parents] / totals
        probabilities[level] = (counts[level] - discounts) / totals + reserved * probabilities[suffixes[level]]
        model.backoffs[parents] = -np.log(reserved)
    model.costs[1:] = -np.log(probabilities[1:])
    model.costs[BEGIN + 1], model.backoffs[0] = IMPOSSIBLE, 0


def _discounts(counts: Ints) -> Floats:
    """What to take from counts of 0, 1, 2 and more."""
    tallies = np.bincount(np.minimum(counts, 5), minlength=6)[1:5]  # N-grams seen once to four times
    if not tallies.all():
        return _FALLBACK_DISCOUNTS
    times = np.arange(1, 4)
    discounts = times - (times + 1) * tallies[0] / (tallies[0] + 2 * tallies[1]) * tallies[1:] / tallies[:-1]
    return np.concatenate([[0.0], discounts]) if (discounts > 0).all() else _FALLBACK_DISCOUNTS
