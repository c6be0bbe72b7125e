"""Respelling the words of an n-gram model, where several may become one."""

from collections.abc import Sequence

import numpy as np

from senone.arrays import Ints
from senone.language.ngram import BEGIN, END, IMPOSSIBLE, MARKERS, NgramModel, TrieBuilder
from senone.language.trie import ROOT


def rename_words(model: NgramModel, names: Sequence[str]) -> NgramModel:
    """The model with word `i` spelled `names[i]`, in sorted order. An empty name drops the word's n-grams.

    N-grams that run across the end of a sentence, which some toolkits write, are dropped too.
    """
    words = sorted(set(names) - {""})
    token_of = {word: token for token, word in enumerate((*MARKERS, *words))}
    tokens = np.array([BEGIN, END, *(token_of.get(name, -1) for name in names)])[model.tokens]

    builder = TrieBuilder(len(words))
    new_nodes = np.full(len(tokens), -1)
    new_nodes[ROOT] = ROOT
    unigrams = model.levels[0]
    new_nodes[unigrams] = np.where(tokens[unigrams] < 0, -1, tokens[unigrams] + 1)
    for level in model.levels[1:]:
        parents = model.parents[level]
        kept = level.start + np.flatnonzero(
            (new_nodes[parents] >= 0) & (tokens[parents] != END) & (tokens[level] > BEGIN)
        )
        new_nodes[kept] = builder.add_order(new_nodes[model.parents[kept]], tokens[kept])
    renamed = builder.finish(words)

    kept = np.flatnonzero(new_nodes >= 0)
    if len(kept) > len(renamed.tokens):
        _mix(model, renamed, kept, new_nodes[kept])
    else:
        renamed.costs[new_nodes[kept]] = model.costs[kept]
        renamed.backoffs[new_nodes[kept]] = model.backoffs[kept]
    renamed.costs[BEGIN + 1] = IMPOSSIBLE
    return renamed


def _mix(old: NgramModel, new: NgramModel, old_nodes: Ints, new_nodes: Ints) -> None:
    """Add up the spellings of a predicted word, and average those of a history by how often each occurs.

    A spelling may lack an n-gram that another has. Writing each probability as what backing off would give plus an
    excess makes that case an excess of zero, and a model whose probabilities sum to one stays so.
    """

    def pooled(values: np.ndarray) -> np.ndarray:
        return np.bincount(new_nodes, values[old_nodes], minlength=len(new.tokens))

    frequencies = np.exp(-np.minimum(old.history_costs(), IMPOSSIBLE))
    shares = np.zeros(len(frequencies))
    shares[old_nodes] = frequencies[old_nodes] / pooled(frequencies)[new_nodes]
    backoffs = np.exp(-old.backoffs.astype(np.float64))
    new.backoffs[:] = -np.log(pooled(shares * backoffs))

    listed = np.exp(-old.costs.astype(np.float64))
    excess, longer = listed.copy(), slice(old.levels[0].stop, None)
    excess[longer] -= backoffs[old.parents[longer]] * np.exp(-old.lower_order_costs(longer))
    listed, excess = pooled(shares[old.parents] * listed), pooled(shares[old.parents] * excess)
    new.costs[new.levels[0]] = -np.log(listed[new.levels[0]])
    for level in new.levels[1:]:
        backed_off = np.exp(-new.backoffs[new.parents[level]] - new.lower_order_costs(level))
        floor = np.where(excess[level] < 0, listed[level], 0)  # Katz's models can list less than backing off gives.
        new.costs[level] = -np.log(np.maximum(excess[level] + backed_off, floor))
