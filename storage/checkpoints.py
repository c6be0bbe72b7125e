"""A long stage's last finished step, kept in its scratch folder."""

import json
import uuid
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import Any

from senone.files import remove, write_atomically
from senone.urls import each_file, listing_once

_FILE = "checkpoint.json"


def new_folder(scratch: Path) -> Path:
    """A name is never used twice, so workers may cache by it, and those of a killed run can spoil nothing."""
    folder = scratch / uuid.uuid4().hex
    folder.mkdir()
    return folder


def save_checkpoint(scratch: Path, state: dict[str, Any], folders: Iterable[Path]) -> None:
    """Record a JSON `state` that needs these folders, and delete the others."""
    needed = set(folders)
    with listing_once():
        sizes = {f"{folder.name}/{path.name}": path.stat().st_size for folder in needed for path in folder.iterdir()}
        write_atomically(scratch / _FILE, json.dumps({"state": state, "sizes": sizes}))
        stale = [path for path in scratch.iterdir() if path.is_dir() and path not in needed]
        each_file(lambda path: remove(path, ignore_errors=True), stale)


def load_checkpoint(scratch: Path) -> dict[str, Any] | None:
    """The state, unless a file that it needs is gone or cut short."""
    with suppress(OSError, ValueError), listing_once():
        checkpoint = json.loads((scratch / _FILE).read_bytes())
        if all((scratch / name).stat().st_size == size for name, size in checkpoint["sizes"].items()):
            return checkpoint["state"]
    return None
