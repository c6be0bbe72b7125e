"""Choosing between words that sound alike, where the language model has no opinion."""

from collections import Counter
from collections.abc import Sequence

import numpy as np

from senone.arrays import rows_of
from senone.language.acceptor import WordAcceptor
from senone.language.lexicon import Lexicon, Usage

_MOST_COST = 1.0  # It only has to break a tie, and like a pronunciation's cost it stays when lattices are rescored.


def prefer_common_homophones(
    acceptor: WordAcceptor, words: Sequence[str], lexicon: Lexicon, usage: Usage
) -> WordAcceptor:
    """Of parallel arcs with one cost and one sound, the word that training met most keeps its cost and the rest pay.

    In a word list, chance would otherwise decide between such words, and always the same way.
    """
    heard: Counter[str] = Counter()
    for (word, _, _), count in usage.items():
        heard[word] += count
    numbers: dict[object, int] = {}
    sounds = np.array(
        [numbers.setdefault(frozenset(each.phones for each in lexicon.get(word, ())), len(numbers)) for word in words]
    )
    arcs = np.flatnonzero((np.bincount(sounds)[sounds] > 1)[acceptor.arc_words])
    said, costs = acceptor.arc_words[arcs], acceptor.arc_costs.copy()
    alike = (rows_of(acceptor.arc_offsets)[arcs], acceptor.arc_targets[arcs], costs[arcs], sounds[said])
    groups = np.unique(np.column_stack(alike), axis=0, return_inverse=True)[1].ravel()
    counts, most = np.array([heard[word] + 1 for word in words])[said], np.ones(len(arcs))
    np.maximum.at(most, groups, counts)
    costs[arcs] += np.minimum(np.log(most[groups] / counts), _MOST_COST)
    return acceptor._replace(arc_costs=costs)
