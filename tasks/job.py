"""What a stage is given to work with."""

from collections.abc import Callable
from dataclasses import dataclass
from logging import Logger, LoggerAdapter
from pathlib import Path
from typing import Any, Generic, TypeVar

from storage.workspace import SCRATCH, Identity, Workspace
from tasks.cluster import Cluster

Value = TypeVar("Value")

Summary = dict[str, Any]  # What a stage returns: JSON for its manifest.


class Source(Generic[Value]):
    """An input from outside the workspace. Its digest stands for it in keys, so that paths never do."""

    def __init__(self, value: Value, digest: str) -> None:
        self.value, self.digest = value, digest


@dataclass(frozen=True)
class Job:
    identity: Identity
    folder: Path  # Whatever is written here becomes the artifact.
    forced: bool
    workspace: Workspace
    cluster: Cluster
    log: Logger | LoggerAdapter[Logger]
    progress: Callable[[int, int], None]  # Steps done, and steps in all.

    @property
    def scratch(self) -> Path:
        """Outlives a failed attempt, but is no part of the artifact."""
        return self.folder / SCRATCH
