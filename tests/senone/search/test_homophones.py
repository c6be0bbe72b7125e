import numpy as np

from senone.language.acceptor import WordAcceptor
from senone.language.lexicon import Pronunciation, Usage
from senone.search.homophones import prefer_common_homophones

WORDS = ("<eps>", "TO", "TOO", "TWO", "TEA")
LEXICON = {word: (Pronunciation(("t", "i" if word == "TEA" else "u")),) for word in WORDS[1:]}
USAGE = Usage({("TO", "t u", False): 5, ("TO", "t u", True): 2, ("TWO", "t u", True): 3, ("TEA", "t i", True): 90})


def added_costs(*arcs):
    """Of arcs from one state, each a target, a word and a cost."""
    targets, words, costs = map(np.array, zip(*arcs, strict=True))
    acceptor = WordAcceptor(np.zeros(1, int), np.array([0, len(arcs), len(arcs)]), targets, words, costs, np.zeros(2))
    return prefer_common_homophones(acceptor, WORDS, LEXICON, USAGE).arc_costs - costs


def test_in_a_word_list_the_rarer_spelling_pays():
    np.testing.assert_allclose(added_costs(*((0, word, 1.5) for word in range(5))), [0, 0, 1, np.log(2), 0])


def test_words_that_the_language_model_tells_apart_are_left_alone():
    assert not added_costs((0, 1, 1.0), (0, 2, 2.0), (1, 3, 1.0)).any()
    assert not added_costs((0, 4, 1.0)).any()
