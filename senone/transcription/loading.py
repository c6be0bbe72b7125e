"""What every reader of a model's folder shares."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from safetensors import SafetensorError

from senone.errors import InputError


@contextmanager
def reading_model(folder: Path) -> Iterator[None]:
    """Turn the failure to read one of the folder's files into an InputError."""
    try:
        yield
    except (OSError, ValueError, TypeError, SafetensorError) as error:
        raise InputError(f"The model in {folder} is incomplete or damaged: {error}") from None
