"""Relative-entropy pruning of back-off models (Stolcke, 1998)."""

import numpy as np

from senone.arrays import Bools, Floats, Ints
from senone.language.ngram import NgramModel

_TINY = 1e-9  # The least probability that rounding may leave a history for backing off


def prune(model: NgramModel, max_ngrams: int, frequencies: Floats | Ints | None = None) -> NgramModel:
    """Keep the unigrams and the `max_ngrams` longer n-grams whose loss would change the model most.

    `frequencies` (nodes,) says how often each history occurs. Without it the model's own estimate is used.
    """
    longer = slice(model.levels[0].stop, None)
    if sum(model.sizes[1:]) <= max_ngrams:
        return model
    if frequencies is None:
        frequencies = np.exp(-model.history_costs())
    worth = np.full(len(model.costs), np.inf)
    worth[longer] = frequencies[model.parents[longer]] * _divergences(model, longer)
    return _renormalised(_subset(model, worthiest(model, worth, max_ngrams)))


def worthiest(model: NgramModel, worth: Floats, max_ngrams: int) -> Bools:
    """(nodes,) the unigrams and the best `max_ngrams` others, each with the history that it needs."""
    worth = worth.copy()
    for level in reversed(model.levels[2:]):
        np.maximum.at(worth, model.parents[level], worth[level])
    worth[: model.levels[0].stop] = np.inf
    kept = np.zeros(len(worth), dtype=bool)
    # A history ties with its best continuation, and the stable sort puts it first.
    kept[np.argsort(-worth, kind="stable")[: model.levels[0].stop + max_ngrams]] = True
    return kept


def _unlisted(parents: Ints, probabilities: Floats) -> Floats:
    """For each n-gram, the probability of all the words that its history does not list."""
    return np.maximum(1 - np.bincount(parents, probabilities)[parents], _TINY)


def _divergences(model: NgramModel, nodes: slice) -> Floats:
    """How far the distribution after each n-gram's history moves when that n-gram alone is removed."""
    parents = model.parents[nodes]
    own, lower = np.exp(-model.costs[nodes].astype(np.float64)), np.exp(-model.lower_order_costs(nodes))
    own_rest, lower_rest = _unlisted(parents, own), _unlisted(parents, lower)
    backoff = (own_rest + own) / (lower_rest + lower)
    return own * np.log(own / (backoff * lower)) + own_rest * np.log(own_rest / (backoff * lower_rest))


def _subset(model: NgramModel, kept: Bools) -> NgramModel:
    new_nodes = np.cumsum(kept, dtype=np.int32) - 1
    backoffs = np.zeros(np.count_nonzero(kept), dtype=np.float32)
    return NgramModel(model.words, new_nodes[model.parents[kept]], model.tokens[kept], model.costs[kept], backoffs)


def _renormalised(model: NgramModel) -> NgramModel:
    for level in model.levels[1:]:
        parents = model.parents[level]
        own, lower = np.exp(-model.costs[level].astype(np.float64)), np.exp(-model.lower_order_costs(level))
        model.backoffs[parents] = np.log(_unlisted(parents, lower) / _unlisted(parents, own))
    return model
