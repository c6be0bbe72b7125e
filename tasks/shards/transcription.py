"""Transcribing a recording with a packaged model."""

from functools import lru_cache
from pathlib import Path

from senone.errors import InputError
from senone.files import write_atomically
from senone.recognizer import Recognizer


@lru_cache(maxsize=1)
def _recognizer(model: Path, run: str) -> Recognizer:
    """A cluster may outlive a run, and the model's folder may change between runs."""
    return Recognizer.load(model)


def transcribe_file(work: tuple[Path, Path], model: Path, run: str) -> str | None:
    """Write the words of one file to another, or return why the audio cannot be read."""
    (audio, output), recognizer = work, _recognizer(model, run)
    try:
        text = recognizer.transcribe(audio)
    except InputError as error:
        return str(error)
    output.parent.mkdir(parents=True, exist_ok=True)
    write_atomically(output, text + "\n")
    return None
