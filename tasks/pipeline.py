"""Running stages as Prefect tasks, each skipped when the workspace already has its result."""

import threading
from collections.abc import Collection, Sequence
from concurrent.futures import FIRST_COMPLETED, wait
from datetime import datetime
from functools import partial
from typing import Any, Protocol

from prefect import get_run_logger, task
from prefect.cache_policies import NO_CACHE
from prefect.futures import PrefectConcurrentFuture, PrefectFuture
from prefect.states import Cancelled, Completed, State

from senone.errors import InputError
from storage.runs import StageRecord
from storage.workspace import Artifact, Identity, Workspace
from tasks.cluster import Cluster, Stopwatch
from tasks.identity import Action, identify, inputs_of_type, is_forced, map_inputs
from tasks.job import Job
from tasks.survey import on_workers
from tasks.worker_logs import logging_to

RETRY_SECONDS = [1, 3, 9]


class Observer(Protocol):
    def advanced(self, stage: str, done: int, total: int) -> None: ...

    def stage_finished(self, record: StageRecord) -> None: ...


class StageError(Exception):
    """A stage failed for some reason other than its input, and went on failing when it was retried."""


class _StoppedError(Exception):
    pass


class Pipeline:
    def __init__(
        self,
        workspace: Workspace,
        cluster: Cluster,
        started: datetime,
        observers: Sequence[Observer] = (),
        force: Collection[str] = (),
        resuming: bool = False,
    ) -> None:
        """Forcing applies to what was committed before the run first `started`, so a retry redoes nothing twice."""
        self.workspace, self.cluster, self.observers = workspace, cluster, observers
        self.started, self.force, self.resuming = started, force, resuming
        self._definitions: dict[str, tuple[Action, dict[str, Any]]] = {}
        self._futures: list[PrefectConcurrentFuture[Artifact]] = []
        self._begun: set[str] = set()
        self._errors: dict[str, Exception] = {}
        self._stopping = threading.Event()

    def stage(self, name: str, action: Action, **inputs: Any) -> PrefectFuture[Artifact]:
        """Start a stage once the stages among its inputs are done."""

        def run(**resolved: Any) -> Any:
            return self._run(name, action, resolved)

        future: Any = task(
            name=name,
            task_run_name=name,
            # The workspace is the cache. A second record in Prefect's could only disagree with it.
            cache_policy=NO_CACHE,
            persist_result=False,
            retries=len(RETRY_SECONDS),
            retry_delay_seconds=list(map(float, RETRY_SECONDS)),
            retry_condition_fn=lambda *_: not isinstance(self._errors.get(name), InputError),
        )(run).submit(**inputs)
        self._futures.append(future)
        return future

    def wait(self, seconds: float) -> bool:
        """Whether every stage has ended. Bad input is raised at once; other faults let independent stages finish."""
        running = [future.wrapped_future for future in self._futures if not future.wrapped_future.done()]
        ended = not running or not wait(running, seconds, FIRST_COMPLETED).not_done
        errors = self._errors.copy()
        for error in errors.values():
            if isinstance(error, InputError):
                raise error
        if ended and errors:
            name, error = next(iter(errors.items()))
            raise StageError(f"The stage {name} failed: {type(error).__name__}: {error}") from error
        return ended

    def stop(self) -> None:
        """Abandon the stages under way. Their checkpoints stay."""
        self._stopping.set()
        self.cluster.close()

    def _run(self, name: str, action: Action, inputs: dict[str, Any]) -> Artifact | State:
        self._definitions[name] = action, inputs
        try:
            artifact, cached = self._obtain(name)
        except Exception as error:
            if self._stopping.is_set():
                return Cancelled(message="The run stopped.")
            self._errors[name] = error
            raise
        self._errors.pop(name, None)
        seconds = 0 if cached else round(artifact.seconds, 2)
        for observer in self.observers:
            observer.stage_finished(StageRecord(name=name, key=artifact.identity.key, cached=cached, seconds=seconds))
        return Completed(name="Cached", data=artifact) if cached else artifact

    def _obtain(self, name: str) -> tuple[Artifact, bool]:
        """The stage's artifact, and whether the workspace had it."""
        action, inputs = self._definitions[name]
        if artifact := self._find(identify(name, action, inputs)):
            return artifact, True
        inputs = map_inputs(self._restored, inputs)
        identity = identify(name, action, inputs)
        with self.workspace.lock(identity, while_waiting=self._check_running):
            if artifact := self._find(identity):
                return artifact, True
            return self._compute(identity, action, inputs), False

    def _find(self, identity: Identity) -> Artifact | None:
        artifact = self.workspace.find(identity)
        return None if artifact and artifact.created < self.started and self._is_forced(identity.stage) else artifact

    def _restored(self, value: Any) -> Any:
        """An input, made again if its files were lost after its stage had ended."""
        if not isinstance(value, Artifact) or value.is_intact():
            return value
        get_run_logger().warning("The files of %s are missing or changed. Restoring them.", value.identity.stage)
        return self._obtain(value.identity.stage)[0]

    def _compute(self, identity: Identity, action: Action, inputs: dict[str, Any]) -> Artifact:
        name, log = identity.stage, get_run_logger()
        progress, forced = partial(self._advance, name), self._is_forced(name)
        progress(0, 0)
        stopwatch = Stopwatch()
        folder = self.workspace.begin(identity, afresh=forced and not self.resuming and name not in self._begun)
        self._begun.add(name)
        try:
            with logging_to(log):
                summary = action(Job(identity, folder, forced, self.workspace, self.cluster, log, progress), **inputs)
        finally:
            # Neither a result nor a checkpoint nor an error can be trusted if it came from damaged files.
            for each in inputs_of_type(Artifact, inputs):
                if not each.is_intact():
                    self.workspace.begin(identity, afresh=True)
                    raise OSError(f"The files of {each.identity.stage} changed while {name} was reading them.")
        return self.workspace.commit(
            identity, summary, stopwatch.seconds, on_workers(self.cluster), stopwatch.cpu_seconds
        )

    def _advance(self, name: str, done: int, total: int) -> None:
        self._check_running()
        for observer in self.observers:
            observer.advanced(name, done, total)

    def _check_running(self) -> None:
        if self._stopping.is_set():
            raise _StoppedError

    def _is_forced(self, name: str) -> bool:
        return any(is_forced(name, each) for each in self.force)
