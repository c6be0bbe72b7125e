"""Locks as signs of life: the system frees one when its holder dies, however it dies."""

from pathlib import Path

from filelock import FileLock, Timeout


def is_held(path: Path) -> bool:
    if not path.exists():
        return False
    try:
        with FileLock(path, timeout=0):
            return False
    except Timeout:
        return True
