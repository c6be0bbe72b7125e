"""Reading text files, and the one normaliser that transcripts, lexicons, language models and scoring share."""

import gzip
import io
import re
import unicodedata
import zlib
from collections.abc import Iterator
from functools import lru_cache
from itertools import chain
from pathlib import Path

from senone.errors import InputError

UNKNOWN_WORD = "<UNK>"
SENTENCE_MARKS = frozenset({"<S>", "</S>"})
JOINERS = "'-._·״\u200c\u200d"  # Kept between two letters, dropped at the edge of a word.
MAX_LINE_LENGTH = 10_000_000

_SPOKEN_SIGNS = "&%+@#°"
_PHRASE = r"[\w'/:.-]+(?:\s+[\w'/:.-]+){1,4}"
_MARKER_WITH_SPACES = re.compile(rf"\[{_PHRASE}\]|<{_PHRASE}>|\{{{_PHRASE}\}}")
_LABEL = r"[^\s<>\[\]{}]{1,60}"
_MARKER = re.compile(rf"(<{_LABEL}>|\[{_LABEL}\]|\{{{_LABEL}\}}|^!SIL$)")
_LETTER = rf"[^\s,:{re.escape(JOINERS)}]"
_WORD = re.compile(rf"{_LETTER}+(?:(?:[{re.escape(JOINERS)}]|(?<=\d)[,:](?=\d)){_LETTER}+)*")
_SPHINX_FILLER = re.compile(r"\+\+?[A-Z_]+\+\+?")
_DOTTED_I = re.compile("I\u0307+")
_UNDECODED = re.compile("[\udc80-\udcff]")
_COLOUR = re.compile(r"\x1b\[[\d;]*m")  # As a terminal's output keeps them when it is saved.
_STYLED = re.compile(r"(?is)<(b|i|u|em|strong)>([^<]*)</\1>")  # As in subtitles. Alone, such a tag is a marker.

_INVISIBLE = [0xAD, 0x61C, 0x640, 0x200E, 0x200F, 0x2060, 0xFEFF, *range(0x202A, 0x202F), *range(0xFE00, 0xFE10)]
_PLAIN_FORMS: dict[int, str | None] = {
    **{code: chr(code - 0xFEE0) for code in range(0xFF01, 0xFF5F)},  # Full-width ASCII.
    **dict.fromkeys(map(ord, "’‘ʼ`´′׳｀"), "'"),
    **dict.fromkeys(map(ord, "‐‑־"), "-"),
    **dict.fromkeys([*_INVISIBLE, *map(ord, "՛՜՞")]),  # Armenian writes its "?" and "!" inside the word.
}


class _PunctuationToSpace(dict[int, str]):
    """A `str.translate` table that fills itself as characters turn up."""

    def __missing__(self, code: int) -> str:
        character = chr(code)
        category = unicodedata.category(character)
        if 0x1C90 <= code <= 0x1CBF:  # Georgian has capitals in Unicode, but not in running text.
            character = character.lower()
        elif category[0] not in "LMN" and category != "Sc" and character not in JOINERS + _SPOKEN_SIGNS + ",:":
            character = " "
        self[code] = character
        return character


_PUNCTUATION_TO_SPACE = _PunctuationToSpace()


def normalise(text: str) -> tuple[str, ...]:
    """The words of a sentence: composed, in upper case, without punctuation or `<s>` and `</s>`.

    >>> normalise("“Don’t,” said Zoë [door slams] -- it's well-known.")
    ("DON'T", 'SAID', 'ZOË', '[DOOR_SLAMS]', "IT'S", 'WELL-KNOWN')
    """
    if text.isascii() and text.replace(" ", "").isalpha():
        return tuple(text.upper().split())
    if "[" in text or "<" in text or "{" in text:
        text = _STYLED.sub(r"\2", _COLOUR.sub("", text))
        text = _MARKER_WITH_SPACES.sub(lambda match: "_".join(match[0].split()), unicodedata.normalize("NFC", text))
    return tuple(chain.from_iterable(map(_spoken_words, text.split())))


def normalise_word(word: str) -> str:
    """An entry of a lexicon or language model as one word, or "" if nothing is left. `<s>` becomes `<S>`."""
    if word.isascii() and word.isalpha():
        return word.upper()
    if " " in word:
        return "-".join(normalise(word))
    return "-".join(_words(word))


def is_marker(word: str) -> bool:
    """Whether a normalised word stands for an event, as `<UNK>`, `[NOISE]` and `++BREATH++` do, and not for speech."""
    return word[:1] in "<[{!+" and bool(_MARKER.fullmatch(word) or _SPHINX_FILLER.fullmatch(word))


@lru_cache(maxsize=1 << 17)
def _spoken_words(token: str) -> tuple[str, ...]:
    return tuple(word for word in _words(token) if word not in SENTENCE_MARKS)


def _words(token: str) -> Iterator[str]:
    # Folding first makes ß, ẞ and SS meet. Turkish İ loses its dot, because its lower case is a plain i.
    token = unicodedata.normalize("NFD", token).translate(_PLAIN_FORMS).casefold().upper()
    token = unicodedata.normalize("NFC", _DOTTED_I.sub("I", token))
    for index, piece in enumerate(_MARKER.split(token)):
        if index % 2:
            yield piece
        else:
            yield from _WORD.findall(piece.replace(".'", "'").translate(_PUNCTUATION_TO_SPACE))


def read_lines(path: Path) -> Iterator[tuple[int, str]]:
    """Each line of a UTF-8 file, gzipped or not, with its number and without its ending."""
    try:
        with (
            path.open("rb") as raw,
            io.TextIOWrapper(
                gzip.GzipFile(fileobj=raw) if path.suffix.lower() == ".gz" else raw, "utf-8-sig", "surrogateescape"
            ) as file,
        ):
            for number, line in enumerate(iter(lambda: file.readline(MAX_LINE_LENGTH + 1), ""), 1):
                if len(line) > MAX_LINE_LENGTH:
                    raise InputError(f"{path}:{number}: the line is over the limit of {MAX_LINE_LENGTH:,} characters")
                if "\0" in line:
                    raise InputError(f"{path}:{number}: the line holds NUL characters; save the file as UTF-8 text")
                if not line.isascii() and _UNDECODED.search(line):
                    raise InputError(f"{path}:{number}: this is not UTF-8 text; save the file as UTF-8")
                yield number, (_COLOUR.sub("", line) if "\x1b" in line else line).rstrip("\n")
    except (OSError, EOFError, zlib.error) as error:
        raise InputError(f"{path}: cannot be read: {getattr(error, 'strerror', None) or error}") from error
