"""`senone rebuild`."""

from pathlib import Path
from typing import Annotated

from typer import Option

from flows.commands import using
from flows.messages import warn
from senone.errors import InputError
from senone.urls import as_path


def rebuild(
    model: using.Model,
    out: Annotated[Path, Option(parser=as_path, metavar="DIR", help="The new model's folder.", show_default=False)],
    lexicon: using.LexiconFile = None,
    lm: using.LmFile = None,
    grammar: using.GrammarFile = None,
) -> None:
    """Copy a model with a new lexicon, language model or grammar, without retraining."""
    if not (lexicon or lm or grammar):
        raise InputError("Give --lexicon, --lm or --grammar.")
    with using.starting():
        from senone import rebuilding

    rebuilding.check_unused(out)
    rebuilt = rebuilding.rebuild(model, lexicon, lm, grammar)
    for warning in rebuilt.warnings:
        warn(f"Warning: {warning}")
    with using.writing(out):
        rebuilding.save_rebuilt(rebuilt, model, out)
    print(f"{out} is a model of {len(rebuilt.vocabulary.words) - 1} words.")
