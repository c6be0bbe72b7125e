"""Praat TextGrids, long or short, as transcripts."""

import codecs
import re
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

from senone.corpus.layouts.reader import clean_name
from senone.corpus.records import Utterance
from senone.errors import InputError
from senone.text import normalise

MAX_BYTES = 100_000_000

_WORD_TIER = re.compile(r"(?i)(.* - )?words?")
_PHONE_TIER = re.compile(r"(?i)(.* - )?(phones?|phonemes?|segments?|syllables?)")
_TEXT_TIER = re.compile(r"(?i)utterances?|sentences?|transcripts?|transcriptions?|text|ortho(graphy)?|phrases?|speech")
_NOTE_TIER = re.compile(r"(?i)notes?|comments?|translations?|gloss(es)?")
_SILENCES = frozenset({"sil", "sp", "<sil>", "<eps>", "<p:>"})

# A string, a comment, an index such as [1], or a word.
_TOKEN = re.compile(r'"(?P<string>(?:[^"]++|"")*+)"|![^\r\n]*|\[[ \d]*+\]|[^\s="]+')
_NUMBER = re.compile(r"[-+]?(\d++\.?\d*+|\.\d++)([eE][-+]?\d++)?")

_Interval = tuple[float, float, str]


def read_textgrid(path: Path, audio: Path, folder_speaker: str | None) -> list[Utterance]:
    """Each labelled interval is an utterance, and each tier a speaker, unless the tiers' names say otherwise.

    A tier named for its content, such as "utterances", is the only one read. A "words" tier, as aligners write it,
    is the transcript of the whole recording.
    """
    tiers = _read_tiers(path)
    origin = str(path)
    spoken = {name: tier for name, tier in tiers.items() if _TEXT_TIER.fullmatch(name)}
    words = sorted(each for name, tier in tiers.items() if _WORD_TIER.fullmatch(name) for each in tier)
    if words and not spoken:
        text = " ".join(label for _, _, label in words)
        return [Utterance("", audio, normalise(text), folder_speaker, origin=origin)]
    spoken = dict(list(spoken.items())[:1]) or {
        name: tier for name, tier in tiers.items() if not _PHONE_TIER.fullmatch(name) and not _NOTE_TIER.fullmatch(name)
    }
    utterances = []
    for name, intervals in spoken.items():
        tier_speaker = None if _TEXT_TIER.fullmatch(name) else clean_name(name) or None
        speaker = tier_speaker if len(spoken) > 1 else folder_speaker or tier_speaker
        utterances += [
            Utterance("", audio, normalise(label), speaker, max(start, 0.0), end, origin=origin)
            for start, end, label in intervals
        ]
    return utterances or [Utterance("", audio, (), folder_speaker, origin=origin)]


def _read_tiers(path: Path) -> dict[str, list[_Interval]]:
    """The labelled intervals of each interval tier that has any."""
    try:
        if path.stat().st_size > MAX_BYTES:
            raise InputError(f"{path}: is over the limit of {MAX_BYTES // 10**6} MB for a TextGrid")
        content = path.read_bytes()
        text = content.decode("utf-16" if content[:2] in (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE) else "utf-8-sig")
    except (OSError, UnicodeError) as error:
        raise InputError(f"{path}: is not a TextGrid text file in UTF-8 or UTF-16 ({str(error)[:200]})") from error
    tiers: dict[str, list[_Interval]] = {}
    uses: Counter[str] = Counter()
    for name, intervals in _interval_tiers(_Values(path, text)):
        uses[name] += 1
        if labelled := sorted(each for each in intervals if each[2] and each[2] not in _SILENCES):
            tiers[f"{name}_{uses[name]}" if uses[name] > 1 else name] = labelled
    return tiers


class _Values:
    """Praat reads only a file's numbers and quoted strings, and these are the same in the long and the short form."""

    def __init__(self, path: Path, text: str) -> None:
        self._path, self._text, self._position = path, text, 0
        self._tokens = _TOKEN.finditer(text)

    def string(self, *allowed: str) -> str:
        if not isinstance(value := self._next(), str) or (allowed and value not in allowed):
            raise self._expected(f'"{allowed[0]}"' if allowed else "a text in quotes")
        return value

    def time(self) -> float:
        if not isinstance(value := self._next(), float) or not abs(value) < 1e9:
            raise self._expected("a time")
        return value

    def count(self) -> int:
        if not isinstance(value := self._next(), float) or not value.is_integer():
            raise self._expected("a count")
        return int(value)

    def end(self) -> None:
        if self._next() is not None:
            raise self._expected("the end of the file")

    def _next(self) -> str | float | None:
        for token in self._tokens:
            self._position = token.start()
            if token["string"] is not None:
                return token["string"].replace('""', '"').strip()
            if _NUMBER.fullmatch(token[0]):
                return float(token[0])
            if token[0] == "<absent>":  # It stands for a count of no tiers.
                return 0.0
        return None

    def _expected(self, what: str) -> InputError:
        line = self._text.count("\n", 0, self._position) + 1
        return InputError(f"{self._path}:{line}: is not a TextGrid as Praat writes them: expected {what}")


def _interval_tiers(values: _Values) -> Iterator[tuple[str, list[_Interval]]]:
    values.string("ooTextFile", "ooTextFile short")
    values.string("TextGrid")
    values.time(), values.time()
    for _ in range(values.count()):
        kind, name, *_span = values.string("IntervalTier", "TextTier"), values.string(), values.time(), values.time()
        if kind == "IntervalTier":
            yield name, [(values.time(), values.time(), values.string()) for _ in range(values.count())]
        else:
            for _ in range(values.count()):
                values.time(), values.string()
    values.end()
