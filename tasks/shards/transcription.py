"""Transcribing recordings with a packaged model."""

from functools import lru_cache
from pathlib import Path

from senone.errors import InputError
from senone.files import write_atomically
from senone.recognizer import Recognizer


@lru_cache(maxsize=1)
def _recognizer(model: Path, run: str) -> Recognizer:
    """A cluster may outlive a run, and the model's folder may change between runs."""
    return Recognizer.load(model)


def transcribe_files(work: list[tuple[Path, Path]], model: Path, run: str) -> dict[Path, str]:
    """Write the words of each recording to the file that it is paired with. Returns why any audio cannot be read."""
    problems = {audio: _transcribe(_recognizer(model, run), audio, output) for audio, output in work}
    return {audio: problem for audio, problem in problems.items() if problem}


def _transcribe(recognizer: Recognizer, audio: Path, output: Path) -> str | None:
    try:
        text = recognizer.transcribe(audio)
    except InputError as error:
        return str(error)
    output.parent.mkdir(parents=True, exist_ok=True)
    write_atomically(output, text + "\n")
    return None
