"""Praat TextGrids, long or short, as transcripts."""

import codecs
import re
import tempfile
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

_UTF16_NEWLINES = {codecs.BOM_UTF16_LE: b"\n\0", codecs.BOM_UTF16_BE: b"\0\n"}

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
            Utterance("", audio, normalise(label), speaker, start, end, origin=origin)
            for start, end, label in intervals
        ]
    return utterances or [Utterance("", audio, (), folder_speaker, origin=origin)]


def _read_tiers(path: Path) -> dict[str, list[_Interval]]:
    """The labelled intervals of each interval tier that has any."""
    from praatio import textgrid
    from praatio.utilities.errors import PraatioException

    try:
        if path.stat().st_size > MAX_BYTES:
            raise InputError(f"{path}: is over the limit of {MAX_BYTES // 10**6} MB for a TextGrid")
        content = path.read_bytes()
        with tempfile.NamedTemporaryFile() as file:  # Without a final newline, praatio drops the last interval.
            file.write(content + _UTF16_NEWLINES.get(content[:2], b"\n"))
            file.flush()
            grid = textgrid.openTextgrid(file.name, False, reportingMode="silence", duplicateNamesMode="rename")
    except (PraatioException, OSError, ValueError, LookupError, TypeError, AttributeError, RecursionError) as error:
        raise InputError(f"{path}: is not a TextGrid text file in UTF-8 or UTF-16 ({str(error)[:200]})") from error
    tiers = {
        tier.name.strip(): [(start, end, label) for start, end, label in tier.entries if label not in _SILENCES]
        for tier in grid.tiers
        if isinstance(tier, textgrid.IntervalTier)
    }
    return {name: intervals for name, intervals in tiers.items() if intervals}
