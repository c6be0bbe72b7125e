"""`senone plot`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from flows.commands import using
from senone.errors import InputError
from senone.urls import as_path


def plot(
    model: using.Model,
    audio: Annotated[Path, Argument(parser=as_path, help="One recording.", show_default=False)],
    out: Annotated[Path, Option(metavar="FILE", help="The picture to write: PNG, SVG or PDF.", show_default=False)],
    lm: using.LmFile = None,
    grammar: using.GrammarFile = None,
) -> None:
    """Draw the warping path of a dtw model, or where an attention model attends."""
    if not (card := using.load_card(model)).direct:
        raise InputError(f"plot draws dtw and attention models, and {model} is a {card.system} model.")

    from senone.plotting import SUFFIXES, draw
    from senone.recognizer import DirectRecognizer

    if out.suffix.lower() not in SUFFIXES:
        raise InputError(f"{out}: a picture's name must end in {', '.join(SUFFIXES[:-1])} or {SUFFIXES[-1]}.")
    recognizer = using.load_recognizer(model, None, lm, grammar)
    assert isinstance(recognizer, DirectRecognizer)
    picture, seconds = recognizer.picture(audio)
    with using.writing(out):
        out.parent.mkdir(parents=True, exist_ok=True)
        draw(picture, seconds, out)
    print(f"{out} shows {picture.title or 'no words'}")
