"""Slow, plain counterparts of the n-gram code."""

import math
from dataclasses import dataclass

import numpy as np


def random_text(seed, sentences, words):
    """Sentences of Zipf-distributed words, in which each word has a favourite successor."""
    random = np.random.default_rng(seed)
    chances = 1 / np.arange(1, words + 1)
    text = []
    for length in random.integers(1, 9, sentences):
        numbers = random.choice(words, length, p=chances / chances.sum())
        for place in np.flatnonzero(random.random(length - 1) < 0.4):
            numbers[place + 1] = (3 * numbers[place] + 1) % words
        text.append(tuple(f"W{number}" for number in numbers))
    return text


@dataclass
class Table:
    """A back-off model as dictionaries from n-grams to costs."""

    costs: dict
    backoffs: dict

    @classmethod
    def of(cls, model):
        names, ngrams = ("<s>", "</s>", *model.words), [()]
        for parent, token in zip(model.parents[1:], model.tokens[1:], strict=True):
            ngrams.append((*ngrams[parent], names[token]))
        return cls(*(dict(zip(ngrams[1:], a[1:].tolist(), strict=True)) for a in (model.costs, model.backoffs)))

    @property
    def predicted(self):
        return [ngram[0] for ngram in self.costs if len(ngram) == 1 and ngram != ("<s>",)]

    def cost(self, history, word):
        if (*history, word) in self.costs or not history:
            return self.costs[(*history, word)]
        return self.backoffs.get(history, 0) + self.cost(history[1:], word)

    def probability(self, history, word):
        return math.exp(-self.cost(history, word))

    def sentence_cost(self, words):
        tokens = ("<s>", *words, "</s>")
        return sum(self.cost(tokens[:place], tokens[place]) for place in range(1, len(tokens)))

    def is_normalised(self):
        words, histories = self.predicted, {ngram[:-1] for ngram in self.costs}
        return all(abs(sum(self.probability(history, word) for word in words) - 1) < 1e-4 for history in histories)


def cheapest_cost(acceptor, word_ids):
    """Of the best path that says these words. It never returns from an epsilon cycle."""

    def onward(state, place):
        best = float(acceptor.final_costs[state]) if place == len(word_ids) else math.inf
        for arc in range(*acceptor.arc_offsets[state : state + 2]):
            word = acceptor.arc_words[arc]
            if word == 0 or (place < len(word_ids) and word == word_ids[place]):
                key = (acceptor.arc_targets[arc], place + bool(word))
                if key not in known:
                    known[key] = onward(*key)
                best = min(best, acceptor.arc_costs[arc] + known[key])
        return best

    known = {}
    return onward(acceptor.starts[0], 0)
