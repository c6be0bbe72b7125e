"""From a vocabulary to its graph, for training and for a finished model alike."""

from senone.hmm.model import Hmm
from senone.language.lexicon import Usage
from senone.language.vocabulary import Vocabulary
from senone.search.graph import Graph, build_graph
from senone.search.homophones import prefer_common_homophones
from senone.search.loops import repeat_silence
from senone.search.pronunciations import compile_lexicon


def decoding_graph(vocabulary: Vocabulary, hmm: Hmm, usage: Usage) -> Graph:
    lexicon = compile_lexicon(vocabulary.lexicon, vocabulary.words, hmm.phones, usage)
    acceptor = prefer_common_homophones(vocabulary.acceptor, vocabulary.words, vocabulary.lexicon, usage)
    return repeat_silence(build_graph(acceptor, lexicon, hmm.tree), hmm.num_steps)
