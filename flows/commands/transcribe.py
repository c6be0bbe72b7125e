"""`senone transcribe`."""

import json
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Option

from flows.commands import using
from senone.errors import InputError
from senone.urls import as_path

if TYPE_CHECKING:
    from senone.corpus.records import Utterance
    from senone.transcription.records import Transcript


class Format(StrEnum):
    TEXT = "text"
    JSON = "json"
    CTM = "ctm"
    SRT = "srt"
    TEXTGRID = "textgrid"


_SUFFIXES = {Format.TEXT: ".txt", Format.TEXTGRID: ".TextGrid"}


def transcribe(
    model: using.Model,
    audio: using.Recordings,
    speaker: using.Speaker = None,
    form: Annotated[Format, Option("--format", case_sensitive=False, help="What to write.")] = Format.TEXT,
    out: Annotated[
        Path | None, Option(parser=as_path, metavar="DIR", help="Write a file for each recording here.")
    ] = None,
    n_best: Annotated[int, Option("--n-best", "--nbest", help="Give this many sentences, in text or JSON.")] = 0,
    lexicon: using.LexiconFile = None,
    lm: using.LmFile = None,
    grammar: using.GrammarFile = None,
    workers: using.Workers = None,
    allow_commands: using.AllowCommands = False,
) -> None:
    """Print `id words` for each recording, or the words with their times and confidences."""
    with using.starting():
        from senone.transcription.alternatives import check_count
        from senone.transcription.formats import file_name

    check_count(n_best)
    if n_best and form not in (Format.TEXT, Format.JSON):
        raise InputError(f"{form} has no place for an n-best list. Use --format text or json.")
    if n_best:
        using.load_card(model).require("lattices", "an n-best list")
    if form not in (Format.TEXT, Format.JSON):
        using.load_card(model).require("times", f"--format {form}")
    failures = using.Failures()
    utterances = failures.find(audio, speaker, allow_commands)
    if len(utterances) > 1 and not out and form in (Format.SRT, Format.TEXTGRID):
        raise InputError(f"One {form} file holds one recording, and there are {len(utterances)}. Add --out DIR.")
    suffix = _SUFFIXES.get(form, f".{form}")
    if out:
        with using.writing(out):
            out.mkdir(parents=True, exist_ok=True)
        for utterance in utterances:
            if (
                path := out / file_name(utterance, suffix)
            ).exists() and out.resolve() == utterance.audio.parent.resolve():
                raise InputError(
                    f"{path} lies beside its recording and may be your own transcript. Name another folder."
                )
    recognizer = using.load_recognizer(model, lexicon, lm, grammar)
    as_array, separator = form == Format.JSON and not out, "["
    for utterance, decoded in failures.without(recognizer.decode_all(utterances, using.threads(workers))):
        text = _render(form, utterance, recognizer.read(decoded, n_best))
        if out:
            with using.writing(out):
                (out / file_name(utterance, suffix)).write_text(text, encoding="utf-8", newline="\n")
        else:
            print(separator + text if as_array else text, end="", flush=True)
            separator = ","
    if as_array:
        print("[]" if separator == "[" else "]")
    failures.exit_if_any()


def _render(form: Format, utterance: "Utterance", transcript: "Transcript") -> str:
    from senone.transcription import formats

    match form:
        case Format.JSON:
            source = {"id": utterance.id, "audio": str(utterance.audio), "offset": utterance.start}
            text = json.dumps(source | formats.as_record(transcript), ensure_ascii=False)
            return text.encode(errors="backslashreplace").decode() + "\n"  # A file's name need not be UTF-8.
        case Format.CTM:
            return formats.as_ctm(utterance.id, transcript.words)
        case Format.SRT:
            return formats.as_srt(transcript.words, utterance.start)
        case Format.TEXTGRID:
            return formats.as_textgrid({"words": transcript.words}, transcript.seconds, utterance.start)
    return formats.as_text(utterance.id, transcript)
