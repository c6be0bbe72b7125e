"""From a vocabulary to its graph, for training and for a finished model alike."""

from senone.hmm.model import Hmm
from senone.language.lexicon import Usage
from senone.language.vocabulary import Vocabulary
from senone.search.graph import Graph, expand_phones
from senone.search.homophones import prefer_common_homophones
from senone.search.loops import repeat_silence
from senone.search.phone_graph import UnknownWords, build_phone_graph
from senone.search.phone_ngram import phone_ngram
from senone.search.pronunciations import compile_lexicon

_SOUNDS_ORDER = 3
_DETOUR_BONUS = 2.0  # The phone model spends most of its probability on what is no word.


def decoding_graph(vocabulary: Vocabulary, hmm: Hmm, usage: Usage) -> Graph:
    lexicon = compile_lexicon(vocabulary.lexicon, vocabulary.words, hmm.phones, usage)
    acceptor = prefer_common_homophones(vocabulary.acceptor, vocabulary.words, vocabulary.lexicon, usage)
    unknown = None
    if detours := vocabulary.detours:
        sounds = phone_ngram(lexicon.phones, lexicon.phone_offsets, _SOUNDS_ORDER)
        unknown = UnknownWords(detours._replace(costs=detours.costs - _DETOUR_BONUS), sounds)
    return repeat_silence(expand_phones(build_phone_graph(acceptor, lexicon, unknown), hmm.tree), hmm.num_steps)
