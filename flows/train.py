"""The training flow: audio to scored models."""

from collections.abc import Sequence
from contextlib import closing
from contextvars import ContextVar
from pathlib import Path

from prefect import flow, get_run_logger
from prefect.futures import wait

from flows.recipe import DEFAULT_SYSTEMS, DEFAULT_WORKSPACE, Recipe
from flows.results import RunResult, system_result
from flows.systems import check_systems, wire_system
from flows.wiring import Wiring
from senone.corpus.load import load_corpus
from storage.workspace import Workspace
from tasks.cluster import Cluster
from tasks.pipeline import Observer, Pipeline
from tasks.sources import describe_corpus, gather_sources

# Set by a caller in the same process that wants to show progress. A flow's parameters have to be JSON.
OBSERVER: ContextVar[Observer | None] = ContextVar("observer", default=None)


@flow(name="train", persist_result=False)
def train(
    corpus: str,
    systems: Sequence[str] = DEFAULT_SYSTEMS,
    recipe: Recipe = Recipe(),  # noqa: B008  It is immutable.
    workspace: str = DEFAULT_WORKSPACE,
    workers: int | None = None,
    scheduler: str | None = None,
    force: Sequence[str] = (),
) -> RunResult:
    """Train and score recognisers.

    Args:
        corpus: A folder with train, dev and test, and optionally lexicon.txt and lm.arpa.
        systems: The systems to decode and score. What they depend on is trained too.
        recipe: Settings of each stage.
        workspace: The folder that keeps each stage's result.
        workers: Worker processes. Default: one a core.
        scheduler: The address of a Dask cluster to use instead.
        force: Stages to redo although the workspace has them.
    """
    check_systems(systems)
    data = load_corpus(Path(corpus), recipe.corpus)
    log, space = get_run_logger(), Workspace(Path(workspace))
    sources = gather_sources(data, space, [recipe.rescoring.arpa] if recipe.rescoring.arpa else [])
    with closing(Cluster(workers, scheduler)) as cluster:
        pipeline = Pipeline(space, cluster, OBSERVER.get(), force)
        wiring = Wiring(pipeline, data, sources, recipe)
        for name in systems:
            wire_system(wiring, name)
        wait(list(wiring.stages.values()))
    # Stages are in the order of their needs, so the first to raise here is a cause and not a consequence.
    artifacts = {name: future.result() for name, future in wiring.stages.items()}
    warnings = [str(problem) for problem in data.problems]
    warnings += [f"{name}: {text}" for name, each in artifacts.items() for text in each.summary.get("warnings", ())]
    for warning in warnings:
        log.warning("%s", warning)
    records = {record.name: record for record in pipeline.records}
    return RunResult(
        systems={name: system_result(name, artifacts) for name in systems},
        stages=[records[name] for name in artifacts],
        corpus=describe_corpus(data),
        perplexity={
            name.removeprefix("perplexity/"): each.summary["value"]
            for name, each in artifacts.items()
            if name.startswith("perplexity/")
        },
        warnings=warnings,
    )
