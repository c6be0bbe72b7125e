"""What is wrong with a user's files, gathered so that all of it can be reported at once."""

import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from senone.errors import InputError

MAX_SHOWN = 30


@dataclass(frozen=True, slots=True)
class Problem:
    """One fault, where it is and what to do about it."""

    file: str
    line: int | None
    message: str
    remedy: str
    fatal: bool = False  # Training cannot start until it is mended.

    def __str__(self) -> str:
        place = self.file if self.line is None else f"{self.file}:{self.line}"
        return f"{place}: {self.message}. {self.remedy}".rstrip()


class ProblemsError(InputError):
    """Raised for fatal problems. `problems` holds them all, the milder ones too."""

    def __init__(self, problems: Iterable[Problem]) -> None:
        self.problems = tuple(problems)
        super().__init__(self.problems)

    def __repr__(self) -> str:
        return f"{type(self).__name__}({str(self)!r})"  # This is what Prefect logs.

    def __str__(self) -> str:
        lines = [str(problem) for problem in self.problems if problem.fatal]
        if len(lines) > MAX_SHOWN:
            lines[MAX_SHOWN:] = [f"... and {len(lines) - MAX_SHOWN} more: `senone validate` lists them all."]
        return "\n".join(lines)


class Problems(list[Problem]):
    """A list that readers add to instead of stopping. An `origin` is a file, or "file:line"."""

    def warn(self, origin: str | Path, message: str, remedy: str) -> None:
        self.append(Problem(*_file_and_line(origin), message, remedy))

    def refuse(self, origin: str | Path, message: str, remedy: str) -> None:
        self.append(Problem(*_file_and_line(origin), message, remedy, fatal=True))

    @contextmanager
    def reading(self, path: Path, *, fatal: bool = True) -> Iterator[None]:
        """Record an InputError about `path` and carry on after the block."""
        try:
            yield
        except ProblemsError as error:
            self.extend(error.problems)
        except InputError as error:
            found = re.fullmatch(rf"{re.escape(str(path))}(?::(\d+))?: (.*)", str(error), re.DOTALL)
            line, message = found.groups() if found else (None, str(error))
            self.append(Problem(str(path), int(line) if line else None, message, "Mend or replace the file.", fatal))

    @property
    def any_fatal(self) -> bool:
        return any(problem.fatal for problem in self)

    def raise_if_fatal(self) -> None:
        if self.any_fatal:
            raise ProblemsError(self)


def _file_and_line(origin: str | Path) -> tuple[str, int | None]:
    file, _, line = str(origin).rpartition(":")
    return (file, int(line)) if file and line.isdecimal() else (str(origin), None)
