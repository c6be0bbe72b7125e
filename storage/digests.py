"""Digests of content: of values, of files, and of the code that a stage runs."""

import hashlib
import json
import re
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import cache
from pathlib import Path
from stat import S_ISREG
from typing import Any

from senone.files import write_atomically
from senone.stores import Status
from senone.urls import Url, each_file, listing_once

Spread = Callable[[Callable[[Path], Any], list[Path]], list[Any]]  # Calls a function on each file, here or elsewhere.

_SOURCE_ROOT = Path(__file__).parent.parent
_OUR_IMPORT = re.compile(r"^\s*from ((?:senone|storage|tasks|flows)\.[\w.]+) import", re.MULTILINE)
# These run stages, and cannot change what a stage makes.
_PLUMBING = {"tasks.job", "tasks.cluster", "storage.workspace", "storage.digests"}
_MEMO_VERSION = 1
UNREADABLE = "unreadable"


def digest_of(value: object) -> str:
    """Of a JSON value, whatever the order of its keys."""
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:32]


def file_digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()[:32]


class Memo:
    """What has been learnt of files, kept until the system or the store says that they were changed."""

    def __init__(self, path: Path) -> None:
        self._path, self._changed = path, False
        self._known: dict[str, Any] = {}  # A stamp and a JSON value, by each file's path.
        with suppress(OSError, ValueError):
            self._known = json.loads(path.read_bytes())
        if self._known.get("format_version", _MEMO_VERSION) != _MEMO_VERSION:
            self._known = {}

    def recall(self, paths: Iterable[Path], learn: Callable[[list[Path]], list[Any]]) -> dict[Path, Any]:
        """The value of each file that exists. `learn` gives those that are not known."""
        paths = list(paths)
        with listing_once():
            each_file(_stamp, {path.parent: path for path in paths if isinstance(path, Url)}.values())
            stamps = {path: stamp for path in paths if (stamp := _stamp(path))}
        if stale := [path for path, stamp in stamps.items() if not _is_current(self._known.get(str(path)), stamp)]:
            self._known |= {str(path): [stamps[path], value] for path, value in zip(stale, learn(stale), strict=True)}
            self._changed = True
        return {path: self._known[str(path)][1] for path in stamps}

    def save(self) -> None:
        if self._changed:
            with suppress(OSError):  # It only saves time.
                write_atomically(self._path, json.dumps(self._known | {"format_version": _MEMO_VERSION}))


def file_digests(paths: Iterable[Path], memo_path: Path, spread: Spread | None = each_file) -> dict[Path, str]:
    """Each file's digest, or UNREADABLE. A file is read again only if it was changed.

    Files in a store are read by `spread`. Without one they are not, and each that is new gets a digest like no other.
    """

    def learn(stale: list[Path]) -> list[str]:
        remote, local = ([path for path in stale if isinstance(path, Url) == kind] for kind in (True, False))
        with ThreadPoolExecutor(4) as pool:
            found = dict(zip(local, pool.map(_read, local), strict=True))
        found |= zip(remote, spread(_read, remote) if spread else map(digest_of, map(str, remote)), strict=True)
        return [found[path] for path in stale]

    paths, memo = list(paths), Memo(memo_path)
    digests = memo.recall(paths, learn)
    if spread or not any(isinstance(path, Url) for path in paths):
        memo.save()
    return {path: digests.get(path, UNREADABLE) for path in paths}


def _is_current(entry: list[Any] | None, stamp: str) -> bool:
    return entry is not None and entry[0] == stamp and entry[1] != UNREADABLE


def _stamp(path: Path) -> str:
    """No program can set the change time, so a copy that keeps size and modification time is still noticed."""
    try:
        status = path.stat()
    except OSError:
        return ""
    if not S_ISREG(status.st_mode):
        return ""
    if isinstance(status, Status):
        return f"{status.st_size} {status.tag}"
    return f"{status.st_ino} {status.st_size} {status.st_mtime_ns} {status.st_ctime_ns}"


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
