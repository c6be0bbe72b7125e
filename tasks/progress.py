"""Progress bars in the Prefect UI."""

import threading
import time
from contextlib import suppress
from dataclasses import dataclass, field
from uuid import UUID

import httpx
from prefect.client.orchestration import SyncPrefectClient
from prefect.client.schemas.actions import ArtifactCreate, ArtifactUpdate
from prefect.context import FlowRunContext, TaskRunContext

from storage.runs import StageRecord

_UPDATE_SECONDS = 1.0
_LONG_SECONDS = 5.0  # A stage that takes less gets no bar.


@dataclass
class _Bar:
    task_run: UUID | None
    started: float = field(default_factory=time.monotonic)
    percent: float = 0
    shown: float | None = None
    artifact: UUID | None = None


class ProgressArtifacts:
    """One thread talks to the server, so that a slow or absent server never holds up a stage."""

    def __init__(self, flow: FlowRunContext) -> None:
        assert isinstance(flow.client, SyncPrefectClient) and flow.flow_run
        self._client, self._flow_run = flow.client, flow.flow_run.id
        self._bars: dict[str, _Bar] = {}
        self._closing = threading.Event()
        self._thread = threading.Thread(target=self._publish_regularly, daemon=True)
        self._thread.start()

    def advanced(self, stage: str, done: int, total: int) -> None:
        task = TaskRunContext.get()
        bar = self._bars.setdefault(stage, _Bar(task.task_run.id if task else None))
        bar.percent = round(100 * done / max(total, 1))

    def stage_finished(self, record: StageRecord) -> None:
        if bar := self._bars.get(record.name):
            bar.percent = 100

    def close(self) -> None:
        self._closing.set()
        self._thread.join(_LONG_SECONDS)

    def _publish_regularly(self) -> None:
        closing = False
        while not closing:
            closing = self._closing.wait(_UPDATE_SECONDS)
            for stage, bar in self._bars.copy().items():
                with suppress(httpx.HTTPError, RuntimeError):  # The latter once the flow has closed its client.
                    self._publish(stage, bar)

    def _publish(self, stage: str, bar: _Bar) -> None:
        percent = bar.percent
        if bar.artifact and percent != bar.shown:
            self._client.update_artifact(bar.artifact, ArtifactUpdate(data=percent))
        elif not bar.artifact and percent < 100 and time.monotonic() - bar.started > _LONG_SECONDS:
            request = ArtifactCreate(
                type="progress", description=stage, data=percent, flow_run_id=self._flow_run, task_run_id=bar.task_run
            )
            bar.artifact = self._client.create_artifact(request).id
        bar.shown = percent
