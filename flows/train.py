"""The training flow: audio to scored models."""

from collections.abc import Sequence

from prefect import flow

from flows.execution import executing
from flows.parameters import Place
from flows.recipe import DEFAULT_SYSTEMS, DEFAULT_WORKSPACE, Recipe
from flows.results import RunResult


@flow(name="train", persist_result=False)
def train(
    corpus: Place,
    systems: Sequence[str] = DEFAULT_SYSTEMS,
    workspace: Place = DEFAULT_WORKSPACE,
    workers: int | None = None,
    scheduler: str | None = None,
    force: Sequence[str] = (),
    recipe: Recipe = Recipe(),  # noqa: B008  It is immutable.
) -> RunResult:
    """Train and score recognisers.

    Args:
        corpus: A folder or URL with train, dev and test, and optionally lexicon.txt and lm.arpa.
        systems: The systems to decode and score. What they depend on is trained too.
        workspace: The folder or URL that keeps each stage's result.
        workers: Worker processes. Default: one a core.
        scheduler: The address of a Dask cluster to use instead.
        force: Stages to redo although the workspace has them.
        recipe: Settings of each stage. With `adapt.model`, that model is adapted instead of new systems being trained.
    """
    with executing(corpus, systems, recipe, workspace, workers, scheduler, force) as execution:
        return execution.result()
