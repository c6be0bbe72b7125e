"""Named tuples of arrays on disk, as safetensors."""

from pathlib import Path
from typing import Any, TypeVar

import numpy as np
from safetensors.numpy import load_file, save

from senone.files import on_disk, write_atomically

Record = TypeVar("Record", bound=tuple[Any, ...])


def save_record(record: Any, path: Path) -> None:
    write_atomically(path, save({name: np.ascontiguousarray(array) for name, array in record._asdict().items()}))


def load_record(record_type: type[Record], path: Path) -> Record:
    with on_disk(path) as file:
        return record_type(**load_file(file))
