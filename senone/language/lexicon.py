"""Pronunciation lexicons in the forms that Kaldi, CMU Sphinx and the Montreal Forced Aligner write."""

import re
import sys
import unicodedata
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

from senone.hmm.phones import GARBAGE_NAME, SILENCE_NAME
from senone.problems import Problems
from senone.text import SENTENCE_MARKS, is_marker, normalise_word, read_lines

MAX_PHONES = 200  # In one pronunciation.

_VARIANT = re.compile(r"(?<=.)\(\d+\)$")
_NUMBER = re.compile(r"[-+]?(\d+([.,]\d*)?|\.\d+)([eE][-+]?\d+)?")
_COMMENT = re.compile(r";;|##|# |#$|//")
_CSV_LINE = re.compile(r"[^\s,;<\[{]+(;|,(?!\d)|(?<!\d),)(?=\S)")
_HEADER = re.compile(r"(?i)\W*words?\W+(prob\w*\W+)?(pronunciations?|phones|phonemes|transcription)\W*")
_OWN_LINE = re.compile(r"(\S+)\t1\.0\t(.+)")
_SILENCE = re.compile(r"(?i)sil|sp|pau|h#|<sil>")
_NOISE = re.compile(r"(?i)spn|nsn|lau|noi|brh|cgh|smk|unk|oov|gbg|noise|garbage|laughter|\+.+\+|<.+>|\[.+\]")
_BARE_FILLERS = ("SIL", "SPN", "NSN", "UNK")
_VERBATIM = ";; Senone: verbatim"  # Heads a file whose words are phones, where case and punctuation tell them apart.
_NOT_WORDS = SENTENCE_MARKS | {"", "<EPS>"}


@dataclass(frozen=True, slots=True)
class Pronunciation:
    """One way to say a word."""

    phones: tuple[str, ...]
    probability: float = 1.0


Lexicon = dict[str, tuple[Pronunciation, ...]]  # Words are normalised and sorted; the likeliest pronunciation is first.
# How often each (word, phones joined by spaces, followed by silence) was aligned. The word "" starts an utterance.
Usage = Counter[tuple[str, str, bool]]


def read_lexicon(path: Path) -> Lexicon:
    """Read `WORD [probability] PHONE PHONE ...` lines. One InputError lists every line that is wrong."""
    problems = Problems()
    lexicon = build_lexicon(entry[1:] for entry in read_entries(path, problems))
    if not lexicon and not problems.any_fatal:
        problems.refuse(path, "the lexicon is empty", "Fill it, or remove it to have one derived.")
    problems.raise_if_fatal()
    return lexicon


def write_lexicon(lexicon: Lexicon, path: Path) -> None:
    """Write a file that `read_lexicon` reads back unchanged."""
    with path.open("w", encoding="utf-8", newline="\n") as file:
        if any(word != normalise_word(word) for word in lexicon):
            file.write(f"{_VERBATIM}\n")
        for word, pronunciations in sorted(lexicon.items()):
            for each in pronunciations:
                file.write(f"{word}\t{float(each.probability)!r}\t{' '.join(each.phones)}\n")


def build_lexicon(entries: Iterable[tuple[str, Pronunciation]]) -> Lexicon:
    """Put (normalised word, pronunciation) pairs in canonical order. A duplicate keeps its highest probability."""
    lexicon: Lexicon = {}
    several: dict[str, list[Pronunciation]] = {}
    for word, pronunciation in entries:
        if word in lexicon:
            several.setdefault(word, [*lexicon[word]]).append(pronunciation)
        else:
            lexicon[word] = (pronunciation,)
    for word, pronunciations in several.items():
        distinct: dict[tuple[str, ...], Pronunciation] = {}
        for each in sorted(pronunciations, key=lambda each: (-each.probability, each.phones)):
            distinct.setdefault(each.phones, each)
        lexicon[word] = tuple(distinct.values())
    return {word: lexicon[word] for word in sorted(lexicon)}


def read_entries(path: Path, problems: Problems) -> Iterator[tuple[int, str, Pronunciation]]:
    """(line number, normalised word, pronunciation) for each sound line. The rest go to `problems`."""
    verbatim = False
    for number, line in read_lines(path):
        line = line.strip()
        if verbatim and (entry := _OWN_LINE.fullmatch(line)):
            yield number, entry[1], Pronunciation(tuple(entry[2].split()))
            continue
        verbatim |= line == _VERBATIM
        if not line or (line[0] in ";#/" and _COMMENT.match(line)) or (number < 10 and _HEADER.fullmatch(line)):
            continue
        spelling, *fields = _fields(line if line.isascii() else unicodedata.normalize("NFC", line))
        word = normalise_word(_VARIANT.sub("", spelling) if spelling.endswith(")") else spelling)
        if word in _NOT_WORDS:
            continue
        probability, phones = _take_probability(fields) if fields and fields[0][-1].isdigit() else (1.0, fields)
        if not phones:
            problems.refuse(f"{path}:{number}", f"{spelling[:60]!r} has no phones", "Write `WORD PHONE PHONE ...`.")
        elif len(phones) > MAX_PHONES:
            message = f"{spelling[:60]!r} is over the limit of {MAX_PHONES} phones"
            problems.refuse(f"{path}:{number}", message, "Give each pronunciation a line of its own.")
        elif not 0 < probability <= 1:
            message = f"{spelling[:60]!r} has the probability {probability:g}"
            problems.refuse(f"{path}:{number}", message, "Give one above 0 and at most 1, or none.")
        else:
            if is_marker(word) or word in _BARE_FILLERS:
                phones = [_reserved_phone(phone) for phone in phones]
            yield number, word, Pronunciation(tuple(map(sys.intern, phones)), probability)


def _fields(line: str) -> list[str]:
    if " # " in line and line.count("\t") != 2:  # CMUdict's remarks. In our own files, "#" can only be a phone.
        line = line.partition(" # ")[0]
    if ("," in line or ";" in line) and (separated := _CSV_LINE.match(line)):
        return line.replace('"', "").replace(separated[1], " ").split()
    spelling, tab, rest = line.partition("\t")
    if tab and " " in spelling.strip() and not _NUMBER.fullmatch(spelling.split()[1]):
        return [spelling.strip(), *rest.split()]  # An entry of several words.
    return line.split()


def _take_probability(fields: list[str]) -> tuple[float, list[str]]:
    numbers = next((index for index, field in enumerate(fields) if not _NUMBER.fullmatch(field)), len(fields))
    if not numbers or (fields[0].isdecimal() and (numbers == len(fields) or int(fields[0][:9]) > 1)):
        return 1.0, fields  # Phones may be named by numbers.
    has_silence_model = numbers >= 4 and not all(field.isdecimal() for field in fields[1:4])  # Three more numbers.
    return float(fields[0].replace(",", ".")), fields[4 if has_silence_model else 1 :]


def _reserved_phone(phone: str) -> str:
    if _SILENCE.fullmatch(phone):
        return SILENCE_NAME
    return GARBAGE_NAME if _NOISE.fullmatch(phone) else phone
