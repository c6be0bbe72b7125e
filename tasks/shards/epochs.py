"""Where a worker that trains a network leaves word of its progress."""

from dataclasses import dataclass
from pathlib import Path

from pydantic import BaseModel


@dataclass(frozen=True)
class Progress:
    scratch: Path

    @property
    def checkpoints(self) -> Path:
        return self.scratch / "checkpoints"

    @property
    def log(self) -> Path:
        return self.scratch / "epochs.jsonl"

    def note(self, report: BaseModel) -> None:
        with self.log.open("a") as file:
            print(report.model_dump_json(), file=file)
