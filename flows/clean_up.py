"""The flow that frees disk space."""

from prefect import flow, get_run_logger
from pydantic import NonNegativeFloat, NonNegativeInt

from flows.environment import locate
from flows.parameters import Place
from flows.recipe import DEFAULT_WORKSPACE
from storage.cleanup import Cleanup
from storage.cleanup import clean_up as remove_unused
from storage.workspace import Workspace


@flow(name="clean-up", persist_result=False)
def clean_up(
    workspace: Place = DEFAULT_WORKSPACE, keep: NonNegativeInt = 1, days: NonNegativeFloat = 30, dry_run: bool = False
) -> Cleanup:
    """Remove the artifacts that no recent run uses.

    Args:
        workspace: The folder that keeps each stage's result.
        keep: How many runs to keep of each system on each corpus.
        days: Also keep every run of this many last days.
        dry_run: Only list what would go.
    """
    result, log = remove_unused(Workspace.existing(locate(workspace)), keep, days, dry_run), get_run_logger()
    for removal in result.removed:
        log.info("%s (%.1f MB)", removal.path, removal.bytes / 1e6)
    log.info("%s", result.describe())
    return result
