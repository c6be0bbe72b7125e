import numpy as np
import pytest

from senone.hmm.model import Hmm
from senone.hmm.tree import monophone_tree
from senone.language.kneser_ney import estimate_ngram
from senone.language.lexicon import Pronunciation, Usage
from senone.language.settings import NgramSettings
from senone.language.vocabulary import Vocabulary
from senone.lattice.lattice import Weights
from senone.lattice.paths import best_words
from senone.search.decoding_graph import decoding_graph
from senone.search.engines import LatticeSearch
from senone.search.settings import SearchSettings

PHONES = ("SIL", "SPN", *"abcd")
HMM = Hmm.untrained(PHONES, monophone_tree(len(PHONES), 1))
LEXICON = {word.upper(): (Pronunciation(tuple(word)),) for word in ("da", "dc", "abca", "cbcb", "bcab")}
MODEL = estimate_ngram([("DA", word, "DC") for word in (*LEXICON, "<UNK>")], NgramSettings())


@pytest.fixture
def vocabulary(monkeypatch):
    monkeypatch.setattr("senone.language.vocabulary._WORDS_FOR_DETOURS", len(LEXICON))
    return Vocabulary.of_ngram(MODEL, LEXICON, unknown_words=True)


def heard(vocabulary, phones, engine):
    scores = 50 * np.eye(len(PHONES), dtype="f4")[[PHONES.index(each) for each in phones]].repeat(2, axis=0)
    graph = decoding_graph(vocabulary, HMM, Usage())
    (lattice,) = LatticeSearch(graph, HMM.transitions, SearchSettings(engine=engine)).lattices([scores])
    return [vocabulary.words[each] for each in best_words(lattice, [Weights(10)])[0]]


def test_a_word_outside_the_vocabulary_is_passed_over_and_its_neighbours_stay(vocabulary, engine):
    assert heard(vocabulary, "da" + "abcb" + "dc", engine) == ["DA", "DC"]
    assert heard(Vocabulary.of_ngram(MODEL, LEXICON), "da" + "abcb" + "dc", engine) != ["DA", "DC"]


def test_a_small_vocabulary_has_no_detours():
    assert Vocabulary.of_ngram(MODEL, LEXICON, unknown_words=True).detours is None


def test_detours_are_the_models_arcs_for_unknown_words_and_are_stored(vocabulary, tmp_path):
    vocabulary.save(tmp_path)
    detours = Vocabulary.load(tmp_path).detours
    expected = MODEL.costs[1:][MODEL.tokens[1:] == MODEL.token_of["<UNK>"]]
    np.testing.assert_allclose(np.sort(detours.costs), np.sort(expected), rtol=1e-6)
    assert vocabulary.acceptor.arc_words.max() == len(vocabulary.words) - 1
