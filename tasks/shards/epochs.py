"""Where a worker that trains a network leaves word of its progress."""

from dataclasses import dataclass, field
from pathlib import Path

from pydantic import BaseModel

from senone.files import write_atomically


@dataclass(frozen=True)
class Progress:
    scratch: Path
    _lines: list[str] = field(default_factory=list)

    @property
    def checkpoints(self) -> Path:
        return self.scratch / "checkpoints"

    @property
    def log(self) -> Path:
        return self.scratch / "epochs.jsonl"

    def note(self, report: BaseModel) -> None:
        """The file is written anew, for an object store cannot append."""
        self._lines.append(f"{report.model_dump_json()}\n")
        write_atomically(self.log, "".join(self._lines))
