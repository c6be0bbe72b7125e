"""Digests of content: of values, of files, and of the code that a stage runs."""

import hashlib
import json
import re
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import cache
from pathlib import Path
from stat import S_ISREG

from senone.files import write_atomically

_SOURCE_ROOT = Path(__file__).parent.parent
_OUR_IMPORT = re.compile(r"^\s*from ((?:senone|storage|tasks|flows)\.[\w.]+) import", re.MULTILINE)
# These run stages, and cannot change what a stage makes.
_PLUMBING = {"tasks.job", "tasks.cluster", "storage.workspace", "storage.digests"}
UNREADABLE = "unreadable"


def digest_of(value: object) -> str:
    """Of a JSON value, whatever the order of its keys."""
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:32]


def file_digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()[:32]


def file_digests(paths: Iterable[Path], memo_path: Path) -> dict[Path, str]:
    """Each file's digest, or UNREADABLE. A file is read again only if the system says that it was changed."""
    known: dict[str, list[str]] = {}
    with suppress(OSError, ValueError):
        known = json.loads(memo_path.read_bytes())
    stamps = {path: _stamp(path) for path in paths}
    stale = [path for path, stamp in stamps.items() if stamp and not _is_current(known.get(str(path)), stamp)]
    if stale:
        with ThreadPoolExecutor(4) as pool:
            known |= {
                str(path): [stamps[path], digest] for path, digest in zip(stale, pool.map(_read, stale), strict=True)
            }
        with suppress(OSError):  # The memo only saves time.
            write_atomically(memo_path, json.dumps(known))
    return {path: known[str(path)][1] if stamp else UNREADABLE for path, stamp in stamps.items()}


def _is_current(entry: list[str] | None, stamp: str) -> bool:
    return entry is not None and entry[0] == stamp and entry[1] != UNREADABLE


def _stamp(path: Path) -> str:
    """No program can set the change time, so a copy that keeps size and modification time is still noticed."""
    try:
        status = path.stat()
    except OSError:
        return ""
    return (
        f"{status.st_ino} {status.st_size} {status.st_mtime_ns} {status.st_ctime_ns}" if S_ISREG(status.st_mode) else ""
    )


def _read(path: Path) -> str:
    try:
        return file_digest(path)
    except OSError:
        return UNREADABLE


def imported_modules(module: str) -> set[str]:
    """The module and all of ours that it imports, directly or not. Nothing is loaded."""
    found, waiting = set(), [module]
    while waiting:
        if (name := waiting.pop()) not in found and name not in _PLUMBING:
            found.add(name)
            waiting += _source(name)[1]
    return found


@cache
def code_digest(module: str) -> str:
    return digest_of({name: _source(name)[0] for name in imported_modules(module)})


@cache
def _source(module: str) -> tuple[str, list[str]]:
    text = _SOURCE_ROOT.joinpath(*module.split(".")).with_suffix(".py").read_text(encoding="utf-8")
    return digest_of(text), _OUR_IMPORT.findall(text)
