"""The command line."""

import errno
import sys

import typer

from flows.commands.align import align, export
from flows.commands.download import download
from flows.commands.gc import gc
from flows.commands.listen import listen
from flows.commands.plan import plan
from flows.commands.plot import plot
from flows.commands.posteriors import posteriors
from flows.commands.rebuild import rebuild
from flows.commands.retry import retry
from flows.commands.runs import compare, runs
from flows.commands.score import score
from flows.commands.search import index, search
from flows.commands.train import demo, train
from flows.commands.transcribe import transcribe
from flows.commands.up import up
from flows.commands.validate import validate
from flows.messages import printable_lines
from senone.errors import InputError, StoreError

_DISK_FULL = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)

app = typer.Typer(
    help="Turn transcribed audio into a trained speech recogniser.",
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
)
for command in (
    demo,
    train,
    validate,
    transcribe,
    align,
    listen,
    index,
    search,
    rebuild,
    export,
    plot,
    posteriors,
    score,
    download,
    up,
    plan,
    retry,
    runs,
    compare,
    gc,
):
    app.command()(command)


def main() -> None:
    try:
        app(prog_name="senone")
    except (InputError, StoreError) as error:
        sys.exit(f"Error: {printable_lines(error)}")
    except OSError as error:
        if error.errno not in _DISK_FULL:
            raise
        sys.exit(f"Error: {error}. Free some space, perhaps with `senone gc`, and repeat the command.")
