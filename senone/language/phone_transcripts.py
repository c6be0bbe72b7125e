"""Words as phones, and phones as words."""

from collections.abc import Collection, Iterable
from pathlib import Path

from senone.hmm.phones import GARBAGE_NAME, SILENCE_NAME
from senone.language.lexicon import Lexicon, Pronunciation, read_entries, read_lexicon
from senone.language.pronounce import complete_lexicon
from senone.problems import Problems
from senone.text import UNKNOWN_WORD, is_marker


def spell_in_phones(
    lexicon_file: Path | None, words: Collection[str], train_words: Iterable[str]
) -> dict[str, tuple[str, ...]]:
    """Each word's first pronunciation, without silence. What cannot be pronounced is a marker."""
    if not words:
        return {}
    lexicon = complete_lexicon(read_lexicon(lexicon_file) if lexicon_file else None, words, train_words)
    # A Lexicon sorts its pronunciations, and it is the file's order that makes one the first.
    listed = reversed(list(read_entries(lexicon_file, Problems()))) if lexicon_file else ()
    first = {word: entries[0] for word, entries in lexicon.items()} | {word: each for _, word, each in listed}
    return {
        word: tuple(
            (word if is_marker(word) else UNKNOWN_WORD) if phone == GARBAGE_NAME else phone
            for phone in (first[word].phones if word in first else (GARBAGE_NAME,))
            if phone != SILENCE_NAME
        )
        for word in words
    }


def phone_lexicon(phones: Iterable[str]) -> Lexicon:
    return {phone: (Pronunciation((phone,)),) for phone in sorted(set(phones)) if not is_marker(phone)}
