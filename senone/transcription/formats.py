"""Timed words as text, JSON, CTM, SubRip and Praat TextGrids."""

import hashlib
import math
import re
import textwrap
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from senone.corpus.layouts.reader import clean_name, parse_seconds
from senone.corpus.records import Seconds, Utterance
from senone.errors import InputError
from senone.text import normalise, read_lines
from senone.transcription.records import Span, Transcript

_LINE_LETTERS = 42  # A subtitle has two such lines.
_CUE_SECONDS, _CUE_PAUSE_SECONDS = 6.0, 0.8
_UNSAFE_IN_NAMES = re.compile(r'^[.-]|[/\\:*?"<>|%\x00-\x1f]')
_MAX_NAME_BYTES = 200
_KEYS = ("start", "end", "confidence")


def as_text(id_: str, transcript: Transcript) -> str:
    """`id words`, or a line for each alternative with its rank after the id, as Kaldi writes n-best lists."""
    ranked = {f"{id_}-{rank}": each.text for rank, each in enumerate(transcript.alternatives, 1)}
    return "".join(f"{name} {text}".rstrip() + "\n" for name, text in (ranked or {id_: transcript.text}).items())


def as_record(transcript: Transcript) -> dict[str, Any]:
    """For JSON."""
    record: dict[str, Any] = {
        "text": transcript.text,
        "seconds": round(transcript.seconds, 4),
        "words": word_records(transcript.words),
    }
    if transcript.alternatives:
        record["alternatives"] = [each._asdict() for each in transcript.alternatives]
    return record


def word_records(words: Iterable[Span]) -> list[dict[str, Any]]:
    """What the model does not know is null."""
    return [
        {"word": text} | {key: None if math.isnan(value) else value for key, value in zip(_KEYS, values, strict=True)}
        for text, *values in words
    ]


def as_ctm(id_: str, spans: Iterable[Span]) -> str:
    """The last column is left out for a model without confidences."""
    return "".join(
        f"{id_} 1 {start:.3f} {end - start:.3f} {text}" + ("\n" if math.isnan(confidence) else f" {confidence:.3f}\n")
        for text, start, end, confidence in spans
    )


def read_ctm(path: Path) -> dict[str, list[Span]]:
    """The normalised words of each recording, in order of time."""
    words: dict[str, list[Span]] = {}
    for number, line in read_lines(path):
        fields = line.split()
        if not fields or fields[0].startswith(";;"):
            continue
        try:
            id_, _, start_text, duration, label, *_ = fields
            start, seconds = (parse_seconds(text, decimal_comma=True) for text in (start_text, duration))
        except ValueError:
            raise InputError(f"{path}:{number}: a CTM line is `id channel start duration word`") from None
        words.setdefault(clean_name(id_), []).extend(Span(word, start, start + seconds, 1) for word in normalise(label))
    return {id_: sorted(spans, key=lambda span: span.start) for id_, spans in words.items()}


def as_srt(words: Sequence[Span], offset: Seconds = 0) -> str:
    """`offset` is where the utterance starts in its recording."""
    return "".join(
        f"{number}\n{_clock(offset + cue[0].start)} --> {_clock(offset + cue[-1].end)}\n"
        + "\n".join(_lines(cue))
        + "\n\n"
        for number, cue in enumerate(_cues(words), 1)
    )


def _cues(words: Sequence[Span]) -> Iterator[list[Span]]:
    cue: list[Span] = []
    for word in words:
        if cue and (
            word.start - cue[-1].end > _CUE_PAUSE_SECONDS
            or word.end - cue[0].start > _CUE_SECONDS
            or len(_lines([*cue, word])) > 2
        ):
            yield cue
            cue = []
        cue.append(word)
    if cue:
        yield cue


def _lines(cue: list[Span]) -> list[str]:
    text = " ".join(word.text for word in cue)
    return textwrap.wrap(text, _LINE_LETTERS, break_long_words=False, break_on_hyphens=False)


def _clock(time: Seconds) -> str:
    seconds, milliseconds = divmod(round(time * 1000), 1000)
    return f"{seconds // 3600:02}:{seconds // 60 % 60:02}:{seconds % 60:02},{milliseconds:03}"


def as_textgrid(tiers: Mapping[str, Sequence[Span]], seconds: Seconds, offset: Seconds = 0) -> str:
    """Praat's long format, on the recording's clock. Each tier is followed, after all of them, by its confidences."""
    confidences = {
        f"{name} confidence": [span._replace(text=f"{span.confidence:.2f}") for span in spans]
        for name, spans in tiers.items()
        if not any(math.isnan(span.confidence) for span in spans)
    }

    def extent(indent: int, start: Seconds, end: Seconds) -> list[str]:
        return [f"{' ' * indent}{key} = {offset + time:.6f}" for key, time in (("xmin", start), ("xmax", end))]

    lines = ['File type = "ooTextFile"', 'Object class = "TextGrid"', "", *extent(0, 0, seconds)]
    lines += ["tiers? <exists>", f"size = {len(tiers) + len(confidences)}", "item []:"]
    for tier, (name, spans) in enumerate({**tiers, **confidences}.items(), 1):
        intervals = list(_without_gaps(spans, seconds))
        lines += [f"    item [{tier}]:", '        class = "IntervalTier"', f'        name = "{name}"']
        lines += [*extent(8, 0, seconds), f"        intervals: size = {len(intervals)}"]
        for number, (text, start, end) in enumerate(intervals, 1):
            quoted = text.replace('"', '""')
            lines += [f"        intervals [{number}]:", *extent(12, start, end), f'            text = "{quoted}"']
    return "\n".join(lines) + "\n"


def _without_gaps(spans: Sequence[Span], seconds: Seconds) -> Iterator[tuple[str, Seconds, Seconds]]:
    reached = 0.0
    for text, start, end, _ in spans:
        if start > reached:
            yield "", reached, start
        yield text, start, end
        reached = end
    if seconds > reached:
        yield "", reached, seconds


def file_name(utterance: Utterance, suffix: str) -> str:
    """A name for an utterance's own file, which stays in its folder whatever the id holds."""
    name = _UNSAFE_IN_NAMES.sub(lambda match: f"%{ord(match[0]):02X}", utterance.id).encode()
    if len(name) > _MAX_NAME_BYTES:
        name = name[: _MAX_NAME_BYTES - 17] + b"-" + hashlib.sha256(name).hexdigest()[:16].encode()
    return name.decode(errors="ignore") + suffix
