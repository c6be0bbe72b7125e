"""The state of training after an epoch: one safetensors file, with its JSON in the header."""

import json
import logging
from pathlib import Path

from pydantic import BaseModel
from safetensors import SafetensorError
from safetensors.torch import load, save
from torch import Tensor

from senone.files import write_atomically

logger = logging.getLogger(__name__)

VERSION = 1
_KEPT = 2  # The one before the newest is there in case the newest is damaged.


class EpochReport(BaseModel):
    """How an epoch went. Losses are in nats a frame; held-out figures are those of the averaged weights."""

    epoch: int  # Counted from 1.
    epochs: int
    train_loss: float
    held_out_loss: float
    held_out_accuracy: float
    learning_rate: float  # At the epoch's last update.
    frames_per_second: float  # Frames of speech passed over, whatever the frame step.


class _Header(BaseModel):
    version: int
    job: str
    reports: list[EpochReport]


class Checkpoints:
    """A folder of checkpoints. `job` digests the settings and data, so that another job's are never resumed."""

    def __init__(self, folder: Path, job: str) -> None:
        self._folder = folder
        self._job = job

    def save(self, tensors: dict[str, Tensor], reports: list[EpochReport]) -> None:
        self._folder.mkdir(parents=True, exist_ok=True)
        header = _Header(version=VERSION, job=self._job, reports=reports)
        write_atomically(self._path(len(reports)), save(tensors, {"header": header.model_dump_json()}))
        kept = {self._path(len(reports) - age) for age in range(_KEPT)}
        for path in set(self._paths()) - kept:
            path.unlink(missing_ok=True)

    def newest(self) -> tuple[dict[str, Tensor], list[EpochReport]] | None:
        """The tensors and reports of this job's latest readable checkpoint."""
        for path in sorted(self._paths(), reverse=True):
            try:
                content = path.read_bytes()
                header = _read_header(content)
                if (header.version, header.job) == (VERSION, self._job):
                    return load(content), header.reports
            # Not any OSError: a store that is out of reach for a while is no reason to start again.
            except (SafetensorError, ValueError, KeyError, FileNotFoundError) as error:
                logger.warning("Passing over the damaged checkpoint %s: %s", path, error)
        return None

    def _path(self, epoch: int) -> Path:
        return self._folder / f"epoch-{epoch:05}.safetensors"

    def _paths(self) -> list[Path]:
        return list(self._folder.glob("epoch-*.safetensors"))


def _read_header(content: bytes) -> _Header:
    """safetensors gives metadata only of a local file. It is in the JSON that follows eight bytes of length."""
    length = int.from_bytes(content[:8], "little")
    return _Header.model_validate_json(json.loads(content[8 : 8 + length])["__metadata__"]["header"])
