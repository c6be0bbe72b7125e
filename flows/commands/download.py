"""`senone download`."""

import shlex
import shutil
from pathlib import Path
from typing import Annotated

import typer


def download(
    name: Annotated[str, typer.Argument(help="yesno, an4, fsdd or minilibri.")],
    destination: Annotated[
        Path | None, typer.Argument(help="A new or empty folder. Default: the corpus's name.")
    ] = None,
    mirror: Annotated[
        str | None, typer.Option(help="A web address or a folder to take the archives from, instead of their home.")
    ] = None,
) -> None:
    """Fetch a small public corpus, verify it and prepare it for training."""
    from rich.console import Console
    from rich.progress import DownloadColumn, Progress, TaskID

    from flows.shipped_recipes import SHIPPED_RECIPES
    from senone.corpus.download import corpus_name, download_corpus, find_corpus

    corpus = find_corpus(name)
    destination = (destination or Path(name)).expanduser()
    bars: dict[str, TaskID] = {}
    with Progress(*Progress.get_default_columns(), DownloadColumn(), console=Console(stderr=True)) as progress:

        def show(archive: str, done: int, total: int | None) -> None:
            if archive not in bars:
                bars[archive] = progress.add_task(archive, total=total)
            progress.update(bars[archive], completed=done)

        download_corpus(corpus, destination, mirror, show)
    recipe = shutil.copyfile(SHIPPED_RECIPES[corpus_name(name)], destination / "recipe.yaml")
    typer.echo(f"{corpus.credit}\nNext: {shlex.join(['senone', 'train', str(destination), '--recipe', str(recipe)])}")
