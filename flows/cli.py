"""The command line."""

import sys

import typer

from flows.commands.download import download
from flows.commands.train import demo, train
from flows.commands.transcribe import transcribe
from flows.commands.validate import validate
from senone.errors import InputError

app = typer.Typer(
    help="Turn transcribed audio into a trained speech recogniser.",
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
)
for command in (demo, train, validate, transcribe, download):
    app.command()(command)


def main() -> None:
    try:
        app(prog_name="senone")
    except InputError as error:
        sys.exit(f"Error: {error}")
