"""`senone train` and `senone demo`."""

from pathlib import Path
from typing import Annotated

from typer import Option

from flows.commands.training import (
    WORKSPACE,
    CorpusArgument,
    ForceOption,
    FromOption,
    JsonOption,
    RecipeOption,
    SchedulerOption,
    SetOption,
    SystemsOption,
    WorkersOption,
    WorkspaceOption,
    read_choices,
    run_and_print,
)

DEMO_CORPUS = Path(__file__).parent.parent / "demo_corpus"


def train(
    corpus: CorpusArgument,
    systems: SystemsOption = None,
    recipe: RecipeOption = None,
    assignments: SetOption = None,
    workspace: WorkspaceOption = WORKSPACE,
    workers: WorkersOption = None,
    scheduler: SchedulerOption = None,
    force: ForceOption = None,
    promote: Annotated[
        bool, Option("--promote", help="Make the best model the workspace's `current`, unless that is better on dev.")
    ] = False,
    original: FromOption = None,
    as_json: JsonOption = False,
) -> None:
    """Train recognisers on a corpus, and score them."""
    parameters = {
        "corpus": str(corpus.expanduser().resolve()),
        "workspace": str(workspace.expanduser().resolve()),
        "workers": workers,
        "scheduler": scheduler,
        "force": force or [],
    }
    audio = _demo_audio() if corpus == DEMO_CORPUS else None
    flow = "retrain" if promote else "train"
    run_and_print(flow, parameters | read_choices(systems, recipe, assignments, original), as_json, audio=audio)


def demo(
    systems: SystemsOption = None,
    assignments: SetOption = None,
    workspace: WorkspaceOption = WORKSPACE,
    workers: WorkersOption = None,
    as_json: JsonOption = False,
) -> None:
    """Train on the bundled corpus of synthetic speech, start to finish."""
    train(DEMO_CORPUS, systems, None, assignments, workspace, workers, as_json=as_json)


def _demo_audio() -> Path:
    return DEMO_CORPUS / (DEMO_CORPUS / "test.tsv").read_text(encoding="utf-8").splitlines()[1].split("\t")[1]
