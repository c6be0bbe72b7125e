"""What a recogniser can say: its words, their pronunciations, and how they may follow each other."""

import json
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from pathlib import Path

from senone.errors import InputError
from senone.files import replacing, write_atomically
from senone.language.acceptor import Detours, WordAcceptor, split_detours
from senone.language.lexicon import Lexicon, read_lexicon, write_lexicon
from senone.language.ngram import NgramModel, ngram_acceptor
from senone.tensors import load_record, save_record
from senone.text import UNKNOWN_WORD, is_marker

DETOURS_FILE = "detours.safetensors"
# A phone model of fewer words would know them by heart, and take their place.
_WORDS_FOR_DETOURS = 5000


@dataclass(frozen=True)
class Vocabulary:
    words: tuple[str, ...]  # The word table: "<eps>" comes first.
    lexicon: Lexicon
    acceptor: WordAcceptor
    detours: Detours | None = None  # Where a word that it lacks may be passed over.

    @classmethod
    def of_ngram(cls, model: NgramModel, lexicon: Lexicon, unknown_words: bool = False) -> "Vocabulary":
        """The model's words that the lexicon can pronounce. Markers such as <UNK> are never recognised.

        With `unknown_words`, a large vocabulary keeps the n-grams of <UNK> as detours.
        """
        words = sorted(word for word in model.words if word in lexicon and not is_marker(word))
        if not words:
            sample = " ".join(model.words[:8])
            raise InputError(
                f"No word of the language model ({sample} ...) can be pronounced with the lexicon's phones."
            )
        table = ("<eps>", *words)
        unknown = [UNKNOWN_WORD] if unknown_words and len(words) >= _WORDS_FOR_DETOURS else []
        acceptor, detours = split_detours(ngram_acceptor(model, [*table, *unknown]), len(table))
        return cls(table, {word: lexicon[word] for word in words}, acceptor, detours)

    @classmethod
    def of_grammar(cls, table: Sequence[str], acceptor: WordAcceptor, lexicon: Lexicon) -> "Vocabulary":
        if missing := [word for word in table[1:] if word not in lexicon]:
            raise InputError(f"Add these words of the grammar to the lexicon: {' '.join(missing[:50])}")
        return cls(tuple(table), {word: lexicon[word] for word in table[1:]}, acceptor)

    def save(self, folder: Path) -> None:
        write_atomically(folder / "words.json", json.dumps(self.words, ensure_ascii=False))
        with replacing(folder / "lexicon.txt") as path:
            write_lexicon(self.lexicon, path)
        save_record(self.acceptor, folder / "acceptor.safetensors")
        if self.detours:
            save_record(self.detours, folder / DETOURS_FILE)

    @classmethod
    def load(cls, folder: Path) -> "Vocabulary":
        acceptor = load_record(WordAcceptor, folder / "acceptor.safetensors")
        detours = load_record(Detours, folder / DETOURS_FILE) if (folder / DETOURS_FILE).exists() else None
        return cls(load_words(folder), read_lexicon(folder / "lexicon.txt"), acceptor, detours)


def load_words(folder: Path) -> tuple[str, ...]:
    return tuple(json.loads((folder / "words.json").read_bytes()))


def pronounceable(lexicon: Lexicon, phones: Collection[str]) -> Lexicon:
    """The pronunciations that use these phones alone."""
    known = set(phones)
    kept = {word: tuple(each for each in entries if known.issuperset(each.phones)) for word, entries in lexicon.items()}
    return {word: entries for word, entries in kept.items() if entries}
