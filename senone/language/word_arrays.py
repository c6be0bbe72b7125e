"""A language model's file: its words, and named arrays."""

from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np
import safetensors
import safetensors.numpy

from senone.errors import InputError
from senone.files import on_disk, write_atomically


def save_word_arrays(path: Path, format_name: str, words: Sequence[str], arrays: Mapping[str, np.ndarray]) -> None:
    tensors = {name: np.ascontiguousarray(array) for name, array in arrays.items()}
    tensors["words"] = np.frombuffer("".join(f"{word}\n" for word in words).encode(), dtype=np.uint8)
    # One key, because safetensors writes several in any order.
    write_atomically(path, safetensors.numpy.save(tensors, metadata={"format": format_name}))


def load_word_arrays(
    path: Path, format_name: str, names: Sequence[str], article: str, kind: str
) -> tuple[tuple[str, ...], list[np.ndarray]]:
    """The words and the named arrays. Messages call the file's content `article` `kind`."""
    try:
        with on_disk(path) as local, safetensors.safe_open(local, framework="numpy") as file:
            if file.metadata() != {"format": format_name}:
                raise InputError(f"{path}: not {article} {kind} in the format {format_name}")
            words = file.get_tensor("words").tobytes().decode().split("\n")[:-1]
            return tuple(words), [file.get_tensor(name) for name in names]
    except (OSError, safetensors.SafetensorError) as error:
        raise InputError(f"{path}: cannot read the {kind}: {error}") from error
