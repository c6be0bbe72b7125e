"""`senone retry`."""

from typing import Annotated

from typer import Argument

from flows.commands.training import (
    WORKSPACE,
    JsonOption,
    SchedulerOption,
    WorkersOption,
    WorkspaceOption,
    run_and_print,
)
from flows.environment import configure_prefect
from senone.errors import InputError


def retry(
    run: Annotated[
        str | None, Argument(help="A run's name or id.", show_default="the last that did not finish")
    ] = None,
    workspace: WorkspaceOption = WORKSPACE,
    workers: WorkersOption = None,
    scheduler: SchedulerOption = None,
    as_json: JsonOption = False,
) -> None:
    """Resume a run at the stage, and the iteration, where it stopped."""
    configure_prefect()
    from pydantic import ValidationError

    from flows.recipe import Recipe
    from storage.runs import Runs
    from storage.workspace import Workspace

    runs = Runs(Workspace.existing(workspace))
    unfinished = (each for each in runs.all() if each.state not in ("completed", "running"))
    record = runs.named(run) if run else next(unfinished, None)
    if record is None:
        raise InputError(f"No run in {workspace} has failed. `senone runs` lists them.")
    if record.state == "running":
        raise InputError(f"The run {record.name} is still running.")
    parameters = record.parameters | {"workspace": str(runs.workspace.root)}
    try:
        parameters["recipe"] = Recipe.model_validate(parameters["recipe"])
    except ValidationError:
        raise InputError(f"The run {record.name} has settings of another version of Senone. Train anew.") from None
    if workers or scheduler:
        parameters |= {"workers": workers, "scheduler": scheduler}
    run_and_print(record.flow, parameters, as_json, record.id)
