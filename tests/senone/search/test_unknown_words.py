import numpy as np
import pytest

from senone.hmm.model import Hmm
from senone.hmm.tree import monophone_tree
from senone.keywords.index import Index
from senone.language.kneser_ney import estimate_ngram
from senone.language.lexicon import Pronunciation, Usage
from senone.language.ngram import perplexity
from senone.language.settings import NgramSettings
from senone.language.vocabulary import Vocabulary
from senone.lattice.lattice import Weights
from senone.lattice.paths import best_words
from senone.lattice.pruning import prune_lattice
from senone.lattice.rescoring import Rescorer
from senone.lattice.settings import NeuralRescoringSettings
from senone.rnnlm.rescoring import NeuralRescorer
from senone.rnnlm.settings import RnnLmSettings
from senone.rnnlm.text import Text
from senone.rnnlm.training import train_rnnlm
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


def lattice_of(vocabulary, phones, engine="native"):
    scores = 50 * np.eye(len(PHONES), dtype="f4")[[PHONES.index(each) for each in phones]].repeat(2, axis=0)
    graph = decoding_graph(vocabulary, HMM, Usage())
    (lattice,) = LatticeSearch(graph, HMM.transitions, SearchSettings(engine=engine)).lattices([scores])
    return lattice


def heard(vocabulary, phones, engine):
    return [vocabulary.words[each] for each in best_words(lattice_of(vocabulary, phones, engine), [Weights(10)])[0]]


def test_a_word_outside_the_vocabulary_is_passed_over_and_its_neighbours_stay(vocabulary, engine):
    assert heard(vocabulary, "da" + "abcb" + "dc", engine) == ["DA", "DC"]
    assert heard(Vocabulary.of_ngram(MODEL, LEXICON), "da" + "abcb" + "dc", engine) != ["DA", "DC"]


@pytest.mark.parametrize("text", [("DA", "<UNK>", "DC"), ("DA", "DC")])
def test_rescoring_takes_a_detour_for_the_unknown_word(vocabulary, text, tmp_path):
    new = estimate_ngram([text] * 9 + [("<UNK>", *LEXICON)], NgramSettings(order=2))
    lattice = prune_lattice(lattice_of(vocabulary, "da" + "abcb" + "dc"), Weights(10), 0)
    neural = train_rnnlm(Text.of([text]), RnnLmSettings(epochs=1), tmp_path, lambda report: None)

    def cost(model):
        return 4 * np.log(perplexity(model, [("DA", "<UNK>", "DC")]).value)

    for rescorer in (
        Rescorer(MODEL, new, vocabulary.words),
        NeuralRescorer(MODEL, new, neural, vocabulary.words, NeuralRescoringSettings(weight=0)),
    ):
        (rescored,) = rescorer.rescore_all([lattice])
        assert rescored.graph_costs.sum() - lattice.graph_costs.sum() == pytest.approx(
            cost(new) - cost(MODEL), abs=1e-4
        )


def test_a_phrase_is_not_found_across_an_unknown_word(vocabulary):
    def hits(phones):
        lattice = lattice_of(vocabulary, phones)
        index = Index.build([("one", [(0, lattice)], 1)], vocabulary.words, Weights(10), 0.01)
        return [hit for hit in index.search(["DA", "DC"]) if hit.score > 0.5]

    assert hits([*"da", "SIL", *"dc"])
    assert not hits("da" + "abcb" + "dc")


def test_a_small_vocabulary_has_no_detours():
    assert Vocabulary.of_ngram(MODEL, LEXICON, unknown_words=True).detours is None


def test_detours_are_the_models_arcs_for_unknown_words_and_are_stored(vocabulary, tmp_path):
    vocabulary.save(tmp_path)
    detours = Vocabulary.load(tmp_path).detours
    expected = MODEL.costs[1:][MODEL.tokens[1:] == MODEL.token_of["<UNK>"]]
    np.testing.assert_allclose(np.sort(detours.costs), np.sort(expected), rtol=1e-6)
    assert vocabulary.acceptor.arc_words.max() == len(vocabulary.words) - 1
