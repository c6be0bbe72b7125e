"""`senone transcribe`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option


def transcribe(
    model: Annotated[Path, Argument(help="A model's folder.", show_default=False)],
    audio: Annotated[list[Path], Argument(help="Recordings.", show_default=False)],
    speaker: Annotated[
        str | None, Option(metavar="NAME", help="All are of this one speaker, so adapt to them together.")
    ] = None,
) -> None:
    """Print `id words` for each recording."""
    from senone.recognizer import Recognizer

    recognizer = Recognizer.load(model)
    texts = recognizer.transcribe_speaker(audio) if speaker else map(recognizer.transcribe, audio)
    for path, text in zip(audio, texts, strict=True):
        print(f"{'_'.join(path.stem.split())} {text}".rstrip())
