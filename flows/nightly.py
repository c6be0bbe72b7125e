"""The retraining flow: train on the corpus as it is today, and promote a model that is no worse than `current`."""

from collections.abc import Sequence

from prefect import flow, get_run_logger

from flows.execution import executing
from flows.parameters import Place
from flows.promotion import challenge
from flows.recipe import DEFAULT_SYSTEMS, DEFAULT_WORKSPACE, Recipe
from flows.results import RunResult
from storage.promotion import promotion_lock


@flow(name="retrain", persist_result=False)
def nightly(
    corpus: Place = "",
    systems: Sequence[str] = DEFAULT_SYSTEMS,
    workspace: Place = DEFAULT_WORKSPACE,
    workers: int | None = None,
    scheduler: str | None = None,
    force: Sequence[str] = (),
    recipe: Recipe = Recipe(),  # noqa: B008  It is immutable.
) -> RunResult:
    """Train on the corpus as it is now, and make the best model `current` if it is no worse on dev.

    Args:
        corpus: A folder with train, dev and test, and optionally lexicon.txt and lm.arpa.
        systems: The systems to train. The one with the fewest errors on dev is the candidate.
        workspace: The folder that keeps each stage's result, and the link `current`.
        workers: Worker processes. Default: one a core.
        scheduler: The address of a Dask cluster to use instead.
        force: Stages to redo although the workspace has them.
        recipe: Settings of each stage.
    """
    with executing(corpus, systems, recipe, workspace, workers, scheduler, force) as execution:
        prepared, artifacts = execution.prepared, execution.artifacts()
        best = min(prepared.systems, key=lambda name: artifacts[f"score/{name}/dev"].summary["error_rate"])
        with promotion_lock(prepared.workspace):
            promotion = challenge(execution.wiring, execution.artifacts, prepared.workspace, best)
        get_run_logger().info("%s", promotion.describe())
        return execution.result().model_copy(update={"promotion": promotion})
