"""The record of each run: what it was asked, which artifacts it used, and how it ended."""

import difflib
from collections.abc import Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext, suppress
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, Literal

from pydantic import BaseModel

from senone.errors import InputError, StoreError
from senone.files import write_atomically
from senone.urls import each_file, listing_once
from storage.locks import holding, is_held
from storage.workspace import Workspace

FORMAT_VERSION = 1
_SHORTEST_ID = 4


class StageRecord(BaseModel):
    name: str
    key: str
    cached: bool
    seconds: float


class RunRecord(BaseModel):
    format_version: int = FORMAT_VERSION
    id: str  # The id and name are those of the Prefect flow run. A retry keeps them.
    name: str
    flow: str
    parameters: dict[str, Any]
    started: datetime  # The first attempt's start.
    attempts: int = 0
    seconds: float = 0  # Of the last attempt.
    state: Literal["running", "completed", "failed", "interrupted", "crashed"] = "running"
    error: str | None = None
    stages: list[StageRecord] = []
    sources: dict[str, str] = {}  # The digest of each part of the corpus, such as "train audio".
    error_rates: dict[str, dict[str, float]] = {}  # By system, then by split.


class Runs:
    def __init__(self, workspace: Workspace) -> None:
        self.workspace, self.folder = workspace, workspace.root / "runs"

    def all(self) -> list[RunRecord]:
        """Newest first."""
        with listing_once():
            records = filter(None, each_file(self._read, self.folder.glob("*.json")))
        return sorted(records, key=lambda record: record.started, reverse=True)

    def get(self, id_: str) -> RunRecord | None:
        return self._read(self.folder / f"{id_}.json")

    def named(self, name: str) -> RunRecord:
        """By its name, its id or the start of its id."""
        records = self.all()
        matches = [each for each in records if each.name == name][:1]
        matches = matches or [each for each in records if len(name) >= _SHORTEST_ID and each.id.startswith(name)]
        if len(matches) > 1:
            raise InputError(f"{name} is the start of {len(matches)} runs' ids. Give the whole id, or the run's name.")
        if not matches:
            nearest = difflib.get_close_matches(name, [each.name for each in records], 1)
            hint = f"The nearest is {nearest[0]}." if nearest else "`senone runs` lists them."
            raise InputError(f"{self.workspace.root} has no run {name!r}. {hint}")
        return matches[0]

    def save(self, record: RunRecord) -> None:
        write_atomically(self.folder / f"{record.id}.json", record.model_dump_json(indent=1))

    def stage_folder(self, stage: StageRecord) -> Path:
        return self.workspace.root / "artifacts" / stage.name / stage.key

    def any_live(self) -> bool:
        return any(map(is_held, self.folder.glob("*.lock")))

    def gate(self) -> AbstractContextManager[None]:
        """No run starts while this is held."""
        return holding(self.workspace.root / "gate.lock")

    @contextmanager
    def attempt(self, record: RunRecord) -> Iterator[None]:
        """Keep the record while the block runs, and note how the block ends."""
        self.folder.mkdir(exist_ok=True)
        lock, alive, began = self.folder / f"{record.id}.lock", ExitStack(), datetime.now(UTC)
        with self.gate():
            if is_held(lock):
                raise InputError(f"The run {record.name} is still running.")
            alive.enter_context(holding(lock))
        try:
            record.state, record.error, record.attempts = "running", None, record.attempts + 1
            self.save(record)
            yield
            record.state = "completed"
        except BaseException as error:
            record.state = "failed" if isinstance(error, Exception) else "interrupted"
            record.error = str(error) if isinstance(error, Exception) else None
            raise
        finally:
            record.seconds = round((datetime.now(UTC) - began).total_seconds(), 1)
            try:
                # A full disk must not hide the error that it caused.
                with suppress(OSError, StoreError) if record.state != "completed" else nullcontext():
                    self.save(record)
            finally:
                alive.close()

    def _read(self, path: Path) -> RunRecord | None:
        alive = is_held(path.with_suffix(".lock"))  # Asked first, so that a run that ends meanwhile is not misjudged.
        try:
            record = RunRecord.model_validate_json(path.read_bytes())
        except (OSError, ValueError):
            return None
        if record.format_version > FORMAT_VERSION:
            raise InputError(f"{path} was made by a newer Senone (format {record.format_version}). Upgrade.")
        if record.state == "running" and not alive and not is_held(path.with_suffix(".lock")):
            record.state = "crashed"
        return record
