"""A flow run that is killed cannot tell its server, and would stay Running for ever.

So each run leaves a note and holds a lock beside it. Whoever finds a note without a held lock tells the server: at
once the run's own watcher, and failing that `senone up` or the next command.
"""

import os
import subprocess
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from uuid import UUID

from filelock import FileLock
from prefect.client.orchestration import SyncPrefectClient, get_client
from prefect.client.schemas.filters import FlowRunFilter, FlowRunFilterId, TaskRunFilter
from prefect.client.schemas.objects import FlowRun, StateType
from prefect.exceptions import ObjectNotFound
from prefect.settings import get_current_settings
from prefect.states import Crashed

from flows.environment import state_folder
from flows.server.services import PYTHON_MAIN
from storage.locks import is_held

_UNFINISHED = [StateType.RUNNING, StateType.CANCELLING, StateType.PENDING, StateType.SCHEDULED]
_NOTES_AT_ONCE = 100
_FORGET_SECONDS = 30 * 24 * 3600  # A note about a run on some other server.
_MESSAGE = "Its process was killed. Retry resumes where it stopped."

_held: list[
    FileLock
] = []  # Until the process ends, for the run's last state is sent after the flow's function returns.


@contextmanager
def watched(run: FlowRun) -> Iterator[None]:
    note = _notes() / f"{run.id}_{run.run_count}.run"
    _held.append(lock := FileLock(note.with_suffix(".lock"), thread_local=False))
    lock.acquire()
    note.touch()
    environment = os.environ | get_current_settings().to_environment_variables(exclude_unset=True)
    quiet = subprocess.DEVNULL
    with subprocess.Popen(
        [*PYTHON_MAIN, "watch"],
        stdin=subprocess.PIPE,
        stdout=quiet,
        stderr=quiet,
        env=environment | {"PREFECT_SERVER_EPHEMERAL_ENABLED": "false", "PREFECT_CLIENT_MAX_RETRIES": "1"},
        start_new_session=True,
    ) as watcher:
        try:
            yield
        finally:
            watcher.kill()


def crash_orphans() -> None:
    dead = [note for note in _notes().glob("*.run") if not is_held(note.with_suffix(".lock"))]
    if not dead:
        return
    ids = {note: UUID(note.name.partition("_")[0]) for note in sorted(dead)[-_NOTES_AT_ONCE:]}
    with get_client(sync_client=True) as client:
        runs = {
            run.id: run
            for run in client.read_flow_runs(flow_run_filter=FlowRunFilter(id=FlowRunFilterId(any_=[*ids.values()])))
        }
        for note, id_ in ids.items():
            with suppress(FileNotFoundError, ObjectNotFound):  # Someone else was here first.
                run = runs.get(id_)
                # A higher count, or a state that waits, is that of a retry.
                if run and note.stem.endswith(f"_{run.run_count}") and run.state_type in _UNFINISHED[:2]:
                    _crash(client, run)
                if run or time.time() - note.stat().st_mtime > _FORGET_SECONDS:
                    note.unlink()
                    note.with_suffix(".lock").unlink()


def _crash(client: SyncPrefectClient, run: FlowRun) -> None:
    stages = client.read_task_runs(
        flow_run_filter=FlowRunFilter(id=FlowRunFilterId(any_=[run.id])),
        task_run_filter=TaskRunFilter.model_validate({"state": {"type": {"any_": _UNFINISHED}}}),
    )
    for stage in stages:
        if stage.state_type != StateType.PENDING:
            client.set_task_run_state(stage.id, Crashed(message=_MESSAGE), force=True)
    client.set_flow_run_state(run.id, Crashed(message=_MESSAGE))


def _notes() -> Path:
    folder = state_folder() / "running"
    folder.mkdir(exist_ok=True)
    return folder
