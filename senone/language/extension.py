"""Pronouncing new words for a finished model, in its own phones."""

from collections import Counter
from collections.abc import Iterable, Sequence
from pathlib import Path

from senone.errors import InputError
from senone.language.lexicon import Lexicon, Pronunciation, Usage, build_lexicon, read_entries, read_lexicon
from senone.language.pronounce import complete_lexicon
from senone.language.vocabulary import pronounceable
from senone.listing import first_few
from senone.problems import Problems
from senone.text import is_marker

_SAMPLE_WORDS = 200
_AGREEMENT = 0.7  # Of a model's common words, that CMUdict or spelling must pronounce as the model does.
_PHONES_NAMED = 10


def read_lexicon_for(path: Path, phones: Sequence[str]) -> Lexicon:
    """A user's lexicon. InputError names the phones that the model lacks, and where each first occurs."""
    lexicon = read_lexicon(path)
    unknown = {phone for entries in lexicon.values() for each in entries for phone in each.phones} - set(phones)
    if not unknown:
        return lexicon
    places: dict[str, str] = {}
    for number, word, each in read_entries(path, Problems()):
        for phone in sorted(unknown.intersection(each.phones)):
            places.setdefault(phone, f"{path}:{number}: {word} has the phone {phone}, which the model lacks.")
    lines = list(places.values())[:_PHONES_NAMED]
    if len(places) > _PHONES_NAMED:
        lines.append(f"It also lacks: {' '.join(list(places)[_PHONES_NAMED:][:100])}")
    if any(phone.rstrip("012") in phones for phone in unknown):
        lines.append("Remove the stress marks.")
    if any(phone.swapcase() in phones for phone in unknown):
        lines.append("The case of phones matters.")
    raise InputError("\n".join([*lines, f"The model's phones are: {' '.join(phones)}"]))


def trained_lexicon(usage: Usage) -> Lexicon:
    """The pronunciations that training heard."""
    return build_lexicon((word, Pronunciation(tuple(phones.split()))) for word, phones, _ in usage if word)


def extend_lexicon(known: Lexicon, words: Iterable[str], phones: Sequence[str], usage: Usage) -> Lexicon:
    """Pronunciations for as many of `words` as can have one.

    Those that `known` lacks come from CMUdict or from their letters, if that is how the model says its own words, and
    otherwise from a grapheme-to-phoneme model of `known`.
    """
    wanted = set(words)
    found = {word: known[word] for word in wanted & known.keys()}
    if missing := {word for word in wanted - known.keys() if not is_marker(word)}:
        found |= pronounceable(_derive(known, missing, usage), phones)
    return found


def describe_words(words: Iterable[str], note: str) -> str:
    """A warning that counts some words and names the first, or "" if there are none."""
    named = sorted(word for word in words if not is_marker(word))
    return f"{len(named)} word(s) {note}: {first_few(named)}" if named else ""


def _derive(known: Lexicon, missing: set[str], usage: Usage) -> Lexicon:
    counts: Counter[str] = Counter()
    for (word, _, _), count in usage.items():
        counts[word] += count
    spoken = sorted((word for word in known if not is_marker(word)), key=lambda word: -counts[word])
    spelt = all(len(phone) == 1 for word in spoken for phone in known[word][0].phones)
    sample = spoken if spelt else spoken[:_SAMPLE_WORDS]  # Spelling must see the whole alphabet.
    derived = complete_lexicon(None, missing, sample)
    agreeing = sum(
        not {each.phones for each in known[word]}.isdisjoint(each.phones for each in derived.get(word, ()))
        for word in sample
    )
    if agreeing < _AGREEMENT * len(sample):
        derived = complete_lexicon(known, missing, ())
    return {word: derived[word] for word in missing & derived.keys()}
