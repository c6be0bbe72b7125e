"""From a language model or grammar to a vocabulary and its graph, for training and for a finished model alike."""

from collections.abc import Callable, Sequence
from pathlib import Path

from senone.hmm.model import Hmm
from senone.language.jsgf import read_grammar
from senone.language.lexicon import Lexicon
from senone.language.ngram import NgramModel
from senone.language.vocabulary import Vocabulary
from senone.search.graph import Graph, build_graph
from senone.search.homophones import prefer_common_homophones
from senone.search.loops import repeat_silence
from senone.search.pronunciations import Usage, compile_lexicon


def prepare_vocabulary(
    language: NgramModel | Path, pronounce: Callable[[Sequence[str]], Lexicon]
) -> tuple[Vocabulary, list[str]]:
    """The vocabulary of an n-gram model or of a grammar's file, and the words that had to be left out of it."""
    if isinstance(language, Path):
        words, acceptor = read_grammar(language)
        vocabulary = Vocabulary.of_grammar(words, acceptor, pronounce(words[1:]))
    else:
        words, vocabulary = language.words, Vocabulary.of_ngram(language, pronounce(language.words))
    return vocabulary, sorted(set(words) - set(vocabulary.words))


def decoding_graph(vocabulary: Vocabulary, hmm: Hmm, usage: Usage) -> Graph:
    lexicon = compile_lexicon(vocabulary.lexicon, vocabulary.words, hmm.phones, usage)
    acceptor = prefer_common_homophones(vocabulary.acceptor, vocabulary.words, vocabulary.lexicon, usage)
    return repeat_silence(build_graph(acceptor, lexicon, hmm.tree), hmm.num_steps)
