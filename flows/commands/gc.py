"""`senone gc`."""

from typing import Annotated

from typer import Option

from flows.commands.training import WORKSPACE, JsonOption, WorkspaceOption


def gc(
    workspace: WorkspaceOption = WORKSPACE,
    keep: Annotated[int, Option(min=0, help="Runs to keep of each system on each corpus.")] = 1,
    days: Annotated[float, Option(min=0, max=36500, help="Also keep every run of this many last days.")] = 0,
    dry_run: Annotated[bool, Option("--dry-run", help="Only list what would go.")] = False,
    as_json: JsonOption = False,
) -> None:
    """Remove the artifacts that the newest runs and the promoted models do not use."""
    from storage.cleanup import clean_up
    from storage.workspace import Workspace

    space = Workspace.existing(workspace)
    result = clean_up(space, keep, days, dry_run)
    if as_json:
        print(result.model_dump_json())
        return
    for removal in result.removed:
        print(f"{removal.bytes / 1e6:9.1f} MB  {removal.path.relative_to(space.root)}")
    print(result.describe())
