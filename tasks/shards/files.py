"""Looking into the files of an object store."""

from collections.abc import Callable
from pathlib import Path
from typing import TypeVar

from senone.urls import each_file

Result = TypeVar("Result")


def examine_files(paths: list[Path], examine: Callable[[Path], Result]) -> list[Result]:
    return each_file(examine, paths)
