"""Running stages as Prefect tasks, each skipped when the workspace already has its result."""

import time
from collections.abc import Callable, Collection
from functools import partial
from typing import Any, Protocol

from prefect import get_run_logger, task
from prefect.cache_policies import NO_CACHE
from prefect.futures import PrefectFuture
from prefect.states import Completed
from pydantic import BaseModel

from storage.digests import code_digest
from storage.workspace import Artifact, Identity, Workspace
from tasks.cluster import Cluster
from tasks.job import Job, Source, Summary

Action = Callable[..., Summary]  # Called with a Job, then the stage's inputs by name.


class StageRecord(BaseModel):
    name: str
    cached: bool
    seconds: float


class Observer(Protocol):
    def advanced(self, stage: str, done: int, total: int) -> None: ...

    def stage_finished(self, record: StageRecord) -> None: ...


def identify(name: str, action: Action, inputs: dict[str, Any]) -> Identity:
    def stand_in(value: Any) -> Any:
        if isinstance(value, Artifact | Source):
            return value.digest
        if isinstance(value, BaseModel):
            # A new option at its default leaves old keys valid. A changed default is a change of code.
            return value.model_dump(mode="json", exclude_defaults=True)
        return value

    return Identity(stage=name, code=code_digest(action.__module__), inputs={k: stand_in(v) for k, v in inputs.items()})


class Pipeline:
    def __init__(
        self, workspace: Workspace, cluster: Cluster, observer: Observer | None = None, force: Collection[str] = ()
    ) -> None:
        self.workspace, self.cluster, self.observer, self.force = workspace, cluster, observer, force
        self.records: list[StageRecord] = []

    def stage(self, name: str, action: Action, **inputs: Any) -> PrefectFuture[Artifact]:
        """Start a stage once the stages among its inputs are done."""

        def run(**resolved: Any) -> Any:
            return self._run(name, action, resolved)

        # The workspace is the cache. A second record in Prefect's could only disagree with it.
        return task(run, name=name, task_run_name=name, cache_policy=NO_CACHE, persist_result=False).submit(**inputs)

    def _run(self, name: str, action: Action, inputs: dict[str, Any]) -> Any:
        identity, forced = identify(name, action, inputs), name in self.force
        artifact = None if forced else self.workspace.find(identity)
        cached = True
        if artifact is None:
            with self.workspace.lock(identity):
                artifact = None if forced else self.workspace.find(identity)
                if artifact is None:
                    artifact, cached = self._compute(identity, action, inputs, forced), False
        record = StageRecord(name=name, cached=cached, seconds=0 if cached else round(artifact.seconds, 2))
        self.records.append(record)
        if self.observer:
            self.observer.stage_finished(record)
        return Completed(name="Cached", data=artifact) if cached else artifact

    def _compute(self, identity: Identity, action: Action, inputs: dict[str, Any], forced: bool) -> Artifact:
        progress = partial(self.observer.advanced, identity.stage) if self.observer else lambda done, total: None
        progress(0, 0)
        started = time.perf_counter()
        folder = self.workspace.begin(identity, afresh=forced)
        job = Job(identity, folder, forced, self.workspace, self.cluster, get_run_logger(), progress)
        return self.workspace.commit(identity, action(job, **inputs), time.perf_counter() - started)
