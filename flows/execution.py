"""What the flows that train have in common: a recorded, watched run of stages on a cluster."""

import logging
import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager, suppress
from contextvars import ContextVar
from datetime import UTC, datetime
from typing import NamedTuple, cast

import httpx
from prefect import get_run_logger
from prefect.client.orchestration import SyncPrefectClient
from prefect.context import FlowRunContext
from prefect.exceptions import CancelledRun

from flows.environment import locate
from flows.preparation import Prepared, prepare, with_absolute_paths
from flows.recipe import Recipe
from flows.report.publish import publish_artifacts
from flows.report.stage import PAGE_FILE
from flows.results import RunResult, system_result
from flows.server.orphans import watched
from flows.wiring import Pending
from senone.errors import InputError
from senone.stores import logger as store_logger
from storage.cleanup import pin
from storage.runs import RunRecord, Runs, StageRecord
from storage.workspace import Artifact, Workspace
from tasks.cluster import Cluster
from tasks.pipeline import Observer, Pipeline
from tasks.progress import ProgressArtifacts
from tasks.sources import describe_corpus
from tasks.worker_logs import log_to_run, receiving

_POLL_SECONDS = 3


class HeadStart(NamedTuple):
    """What the command line has made ready while Prefect was starting."""

    prepared: Prepared
    cluster: Cluster
    observer: Observer


# A flow's parameters have to be JSON, so this goes around them.
HEAD_START: ContextVar[HeadStart | None] = ContextVar("head_start", default=None)


class _Recorder:
    def __init__(self, runs: Runs, record: RunRecord) -> None:
        self._runs, self._record, self._saving = runs, record, threading.Lock()

    def advanced(self, stage: str, done: int, total: int) -> None:
        """When a stage starts to compute, note the cached ones that it needs, so that they outlive a kill."""
        if not total:
            with self._saving:
                self._runs.save(self._record)

    def stage_finished(self, record: StageRecord) -> None:
        with self._saving:
            self._record.stages.append(record)
            if not record.cached:
                self._runs.save(self._record)


class Execution:
    def __init__(self, context: FlowRunContext, prepared: Prepared, pipeline: Pipeline, record: RunRecord) -> None:
        self._context, self.prepared, self._pipeline, self._record = context, prepared, pipeline, record
        self.wiring = prepared.wire(pipeline, self._outcome)

    def artifacts(self) -> dict[str, Artifact]:
        """Wait for every stage that has been wired."""
        self._wait()
        return {name: future.result() for name, future in self.wiring.stages.items()}

    def _outcome(self, stage: Pending) -> Artifact:
        self._wait()
        return stage.result()

    def _wait(self) -> None:
        asked = time.monotonic()
        while not self._pipeline.wait(_POLL_SECONDS):
            if time.monotonic() - asked > _POLL_SECONDS:
                self._check_not_cancelled()
                asked = time.monotonic()

    def result(self) -> RunResult:
        artifacts, corpus, log = self.artifacts(), self.wiring.corpus, get_run_logger()
        warnings = [str(problem) for problem in corpus.problems]
        warnings += [f"{name}: {text}" for name, each in artifacts.items() for text in each.summary.get("warnings", ())]
        for warning in warnings:
            log.warning("%s", warning)
        systems = {name: system_result(name, artifacts) for name in self.prepared.systems}
        for name, system in systems.items():
            self._record.error_rates[name] = {"dev": system.dev.error_rate, "test": system.test.error_rate}
            log.info(
                "%s: WER %.1f%% on dev, %.1f%% on test", name, 100 * system.dev.error_rate, 100 * system.test.error_rate
            )
        publish_artifacts(artifacts["report"])
        stages = {stage.name: stage for stage in self._record.stages}
        return RunResult(
            run=self._record.name,
            run_id=self._record.id,
            systems=systems,
            stages=[stages[name] for name in (*self.wiring.earlier_stages, *artifacts)],
            corpus=describe_corpus(corpus),
            perplexity={
                name.removeprefix("perplexity/"): each.summary["value"]
                for name, each in artifacts.items()
                if name.startswith("perplexity/")
            },
            warnings=warnings,
            report=artifacts["report"].path / PAGE_FILE,
        )

    def _check_not_cancelled(self) -> None:
        """The UI's Cancel button only reaches runs that a worker started. One from a terminal has to ask."""
        assert self._context.flow_run
        with suppress(httpx.HTTPError):
            state = cast(SyncPrefectClient, self._context.client).read_flow_run(self._context.flow_run.id).state
            if state and (state.is_cancelling() or state.is_cancelled()):
                raise CancelledRun("The run was cancelled.")


class _ToRun(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        log_to_run(record.levelno, record.getMessage())


@contextmanager
def executing(
    corpus: str,
    systems: Sequence[str],
    recipe: Recipe,
    workspace: str,
    workers: int | None,
    scheduler: str | None,
    force: Sequence[str] = (),
) -> Iterator[Execution]:
    """Start the stages of the systems. Inside a flow."""
    context, head_start = FlowRunContext.get(), HEAD_START.get()
    assert context and context.flow and context.flow_run
    flow_run, flow_name = context.flow_run, context.flow.name

    def record_in(runs: Runs, systems: Sequence[str], recipe: Recipe) -> RunRecord:
        record = runs.get(str(flow_run.id)) or RunRecord(
            id=str(flow_run.id), name=flow_run.name, flow=flow_name, parameters={}, started=datetime.now(UTC)
        )
        record.parameters = {
            "corpus": str(locate(corpus)),
            "systems": list(systems),
            "recipe": recipe.model_dump(mode="json"),
            "workers": workers,
            "scheduler": scheduler,
            "force": list(force),
        }
        return record

    with ExitStack() as stack:
        stack.enter_context(watched(flow_run))
        if head_start:
            prepared, cluster = head_start.prepared, head_start.cluster
        else:
            try:
                cluster = stack.enter_context(closing(Cluster(workers, scheduler, recipe.cluster)))
                for text in cluster.check():
                    get_run_logger().warning("%s", text)
                prepared = prepare(corpus, systems, recipe, workspace, force, cluster)
                if force:
                    prepared.plan()  # Refuses a stage that does not exist.
            except InputError:
                # Nobody watches a scheduled run, so `senone runs` has to show that it was refused.
                if corpus.strip() and Workspace.is_at(root := locate(workspace)):
                    runs = Runs(Workspace(root))
                    stack.enter_context(runs.attempt(record_in(runs, systems, with_absolute_paths(recipe))))
                raise
        if prepared.original:  # The next run on this corpus, or a retry, needs it again.
            pin(prepared.workspace, f"adapt {locate(corpus)}", prepared.original.folder)
        runs = Runs(prepared.workspace)
        record = record_in(runs, prepared.systems, prepared.recipe)
        record.stages, record.sources = [], prepared.source_digests()
        stack.enter_context(runs.attempt(record))
        stack.enter_context(receiving(get_run_logger()))
        store_logger.addHandler(handler := _ToRun())
        stack.callback(store_logger.removeHandler, handler)
        observers: list[Observer] = [_Recorder(runs, record), stack.enter_context(closing(ProgressArtifacts(context)))]
        observers += [head_start.observer] if head_start else []
        pipeline = Pipeline(prepared.workspace, cluster, record.started, observers, force, record.attempts > 1)
        stack.callback(pipeline.stop)
        yield Execution(context, prepared, pipeline, record)
