"""`senone listen`."""

import json
import shutil
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from flows.commands import using
from flows.messages import warn
from senone.errors import InputError

if TYPE_CHECKING:
    from senone.arrays import Floats
    from senone.streaming.listener import Heard

_RAW_SUFFIXES = (".raw", ".pcm")


def listen(
    model: using.Model,
    source: Annotated[
        Path | None,
        Argument(help="A named pipe, a file, or - for standard input. Default: what is piped in, or the microphone."),
    ] = None,
    rate: Annotated[int | None, Option(help="The rate of raw 16-bit samples, in Hz. Default: the model's.")] = None,
    microphone: Annotated[bool, Option("--microphone", help="Use the microphone, whatever is piped in.")] = False,
    device: Annotated[str | None, Option(help="Which microphone: its number, or part of its name.")] = None,
    pause: Annotated[float, Option(help="The seconds of silence that end an utterance.")] = 0.7,
    as_json: Annotated[bool, Option("--json", help="Print each partial and final result as a line of JSON.")] = False,
    lexicon: using.LexiconFile = None,
    lm: using.LmFile = None,
    grammar: using.GrammarFile = None,
) -> None:
    """Recognise live audio, and print each utterance when it ends."""
    if source and (microphone or device):
        raise InputError(f"Listen either to {source} or to the microphone.")
    recognizer = using.load_recognizer(model, lexicon, lm, grammar, streaming=True)

    from senone.streaming.listener import Listener
    from senone.streaming.sources import read_microphone

    listener, sample_rate = Listener(recognizer, pause), recognizer.extractor.sample_rate
    if microphone or device or (source is None and sys.stdin.isatty()):
        blocks = read_microphone(sample_rate, device)
    else:
        blocks = _read(source or Path("-"), sample_rate, rate)
    warn(
        "Listening."
        + (" The model starts unadapted, and adapts as it hears more." if recognizer.model.unadapted else "")
    )
    for heard in listener.listen(_until_interrupted(blocks)):
        _show(heard, as_json)


def _read(source: Path, sample_rate: int, raw_rate: int | None) -> Iterator["Floats"]:
    from senone.corpus.audio import stream_audio
    from senone.corpus.records import Utterance
    from senone.streaming.sources import read_pipe

    if source.is_file() and source.suffix.lower() not in _RAW_SUFFIXES and raw_rate is None:
        yield from stream_audio(Utterance("", source), sample_rate)
        return
    try:
        with open(sys.stdin.fileno(), "rb", closefd=False) if source == Path("-") else source.open("rb") as stream:
            yield from read_pipe(stream, sample_rate, raw_rate)
    except OSError as error:
        raise InputError(f"{source}: cannot be read: {error.strerror}") from None


def _until_interrupted(blocks: Iterator["Floats"]) -> Iterator["Floats"]:
    """Ctrl-C while waiting for audio ends the stream, so the last words are still printed."""
    try:
        yield from blocks
    except KeyboardInterrupt:
        return


def _show(heard: "Heard", as_json: bool) -> None:
    from senone.transcription.formats import word_records

    if as_json:
        words = {"words": word_records(heard.words)} if heard.final else {}
        record = {"final": heard.final, "time": heard.time, "text": heard.text, **words}
        print(json.dumps(record, ensure_ascii=False), flush=True)
        return
    if sys.stderr.isatty():
        partial = "" if heard.final else heard.text[1 - shutil.get_terminal_size().columns :]
        print(f"\r\x1b[K{partial}", end="", file=sys.stderr, flush=True)
    if heard.final and heard.text:
        print(heard.text, flush=True)
