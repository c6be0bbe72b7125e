"""From a language model or grammar to a vocabulary, for training and for a finished model alike."""

from collections.abc import Callable, Sequence
from pathlib import Path

from senone.language.jsgf import read_grammar
from senone.language.lexicon import Lexicon
from senone.language.ngram import NgramModel
from senone.language.vocabulary import Vocabulary


def prepare_vocabulary(
    language: NgramModel | Path, pronounce: Callable[[Sequence[str]], Lexicon], unknown_words: bool
) -> tuple[Vocabulary, list[str]]:
    """The vocabulary of an n-gram model or of a grammar's file, and the words that had to be left out of it."""
    if isinstance(language, Path):
        words, acceptor = read_grammar(language)
        vocabulary = Vocabulary.of_grammar(words, acceptor, pronounce(words[1:]))
    else:
        words, vocabulary = language.words, Vocabulary.of_ngram(language, pronounce(language.words), unknown_words)
    return vocabulary, sorted(set(words) - set(vocabulary.words))
