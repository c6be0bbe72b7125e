"""`senone plan`."""

import json
import tempfile

from flows.commands.training import (
    WORKSPACE,
    CorpusArgument,
    ForceOption,
    FromOption,
    JsonOption,
    RecipeOption,
    SetOption,
    SystemsOption,
    WorkspaceOption,
    read_choices,
)


def plan(
    corpus: CorpusArgument,
    systems: SystemsOption = None,
    recipe: RecipeOption = None,
    assignments: SetOption = None,
    workspace: WorkspaceOption = WORKSPACE,
    force: ForceOption = None,
    original: FromOption = None,
    as_json: JsonOption = False,
) -> None:
    """Say which stages `train` would run, and why."""
    choices = read_choices(systems, recipe, assignments, original)
    from flows.preparation import prepare
    from storage.workspace import Workspace

    with tempfile.TemporaryDirectory() as empty:  # Planning makes no workspace.
        folder = str(workspace) if Workspace.is_at(workspace) else empty
        steps = prepare(str(corpus), workspace=folder, force=force or (), **choices).plan()
    if as_json:
        print(json.dumps({"stages": [step.model_dump() | {"cached": step.cached} for step in steps]}))
        return
    width = max(len(step.name) for step in steps)
    for step in steps:
        if not step.cached:
            print(f"{step.name:<{width}}  {'; '.join(step.reasons)}")
    actions = [step.action for step in steps]
    follow = f" {actions.count('follows')} more if the results before them change," if "follows" in actions else ""
    print(f"{actions.count('run')} stages would run,{follow} and {actions.count('cached')} are cached.")
