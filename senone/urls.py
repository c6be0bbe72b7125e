"""A place in an object store, as a `Path`. So the code that reads and writes folders serves stores too."""

import errno
import io
import json
import os
import posixpath
import re
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from contextvars import ContextVar, copy_context
from fnmatch import fnmatchcase
from pathlib import Path, PosixPath
from stat import S_ISDIR, S_ISREG
from typing import Any, NoReturn, Self, TypeVar

from senone import stores
from senone.errors import InputError
from senone.stores import Status

Result = TypeVar("Result")

# A user, a password or a query. A password may hold slashes.
CREDENTIALS = r"^\s*[\w+.:-]+:/+([^/]*(@|:.*@|:[^/]*[^/0-9])|.*\?.*=)"
WITHOUT_CREDENTIALS = {"not": {"type": "string", "pattern": CREDENTIALS}}  # For a JSON schema.
LINK_FILE, LINK_VERSION = "_link.json", 1

_URL = re.compile(r"([a-z][a-z0-9+]+):/+(.*)", re.IGNORECASE | re.DOTALL)  # `Path` leaves one slash of the two.
_REQUESTS_AT_ONCE = 16
_LISTINGS: ContextVar[dict[str, dict[str, Status]] | None] = ContextVar("listings", default=None)


def as_path(place: str | os.PathLike[str]) -> Path:
    """A folder, a file or a URL, as the user gave it."""
    if isinstance(place, Url):
        return place
    text = os.fspath(place)
    if holds_credentials(text):
        raise InputError(
            "A URL must not hold a user, a password or a query, because URLs are logged and stored. "
            "Give credentials in the environment, as with AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY."
        )
    if re.match(r"\w+::\w+:/", text):
        raise InputError(f"{text}: chained URLs are not read. Give the store's own.")
    if not (match := _URL.fullmatch(text.strip())):
        return Path(text)
    scheme, rest = match[1].lower(), match[2]
    if scheme == "file":
        return Path("/", rest)
    if rest.partition("/")[0] in ("", ".", ".."):
        raise InputError(f"{text} names no bucket. Write {scheme}://BUCKET/FOLDER.")
    return Url(f"/{scheme}:", rest)


def as_folder(place: str | os.PathLike[str]) -> Path:
    """`as_path`, for a folder to read, which may be a link. A store does not follow those by itself."""
    path = as_path(place)
    return path.resolve() if isinstance(path, Url) else path


def holds_credentials(text: str) -> bool:
    return bool(re.match(CREDENTIALS, text))


@contextmanager
def listing_once() -> Iterator[None]:
    """Within the block, one listing of a store's folder answers all questions about its files. It misses changes."""
    listings = _LISTINGS.get()
    token = _LISTINGS.set({} if listings is None else listings)
    try:
        yield
    finally:
        _LISTINGS.reset(token)


def each_file(function: Callable[[Path], Result], paths: Iterable[Path]) -> list[Result]:
    """`function` of each path. Requests to a store overlap, as most of their time is waiting."""
    paths, context = list(paths), copy_context()
    if len(paths) < 2 or not any(isinstance(path, Url) for path in paths):
        return list(map(function, paths))
    with ThreadPoolExecutor(_REQUESTS_AT_ONCE) as pool:
        return list(pool.map(lambda path: context.copy().run(function, path), paths))


class Url(PosixPath):
    """`s3://bucket/key`, kept as the path `/s3:/bucket/key`. Make one with `as_path`.

    A write is atomic. A folder exists while it holds a file. A link is a folder that holds LINK_FILE, and only
    `resolve` follows it. Other methods of `Path` than these, and libraries that open files by name, raise TypeError.
    """

    __slots__ = ()

    def __str__(self) -> str:
        scheme, _, rest = super().__str__()[1:].partition("/")
        return f"{scheme}//{rest}"

    def __fspath__(self) -> NoReturn:
        raise TypeError(f"{self} is not on a disk. Use its methods, or senone.files.on_disk.")

    def __truediv__(self, name: Any) -> Any:
        return Path(name) if os.fspath(name).startswith("/") else super().__truediv__(name)

    def relative_to(self, other: Any) -> Any:  # type: ignore[override]
        if not self.is_relative_to(other):
            raise ValueError(f"{self} is not within {other}")
        return Path(*self.parts[len(other.parts) :])

    def is_relative_to(self, other: Any) -> bool:  # type: ignore[override]
        return isinstance(other, Url) and self.parts[: len(other.parts)] == other.parts

    def absolute(self) -> Self:
        return self

    def expanduser(self) -> Self:
        return self

    def resolve(self, strict: bool = False) -> Self:
        if not self.is_symlink():
            return self._plain()
        with suppress(ValueError, KeyError, TypeError):
            link = json.loads((self / LINK_FILE).read_bytes())
            target = (self._plain().parent / link["target"]).parts
            if link["format_version"] == LINK_VERSION and target[:3] == self.parts[:3] and ".." not in target:
                return type(self)(*target)
        raise InputError(f"{self / LINK_FILE} is damaged, or was made by a newer Senone.")

    def symlink_to(self, target: Any, target_is_directory: bool = True) -> None:
        """Replaces a link that is there. `target` starts at the link's parent."""
        (self / LINK_FILE).write_text(json.dumps({"format_version": LINK_VERSION, "target": target.as_posix()}))

    def is_symlink(self) -> bool:
        return (self / LINK_FILE).is_file()

    def stat(self, *, follow_symlinks: bool = True) -> Status:  # type: ignore[override]
        if (status := self._status(list_parent=True)) is None:
            raise stores.missing(str(self))
        return status

    def lstat(self) -> Status:  # type: ignore[override]
        return self.stat()

    def exists(self, *, follow_symlinks: bool = True) -> bool:
        return self._status(list_parent=False) is not None

    def is_dir(self, *, follow_symlinks: bool = True) -> bool:
        return bool((status := self._status(list_parent=False)) and S_ISDIR(status.st_mode))

    def is_file(self, *, follow_symlinks: bool = True) -> bool:
        return bool((status := self._status(list_parent=True)) and S_ISREG(status.st_mode))

    def iterdir(self) -> Iterator[Self]:  # type: ignore[override]
        return (self / name for name in self.entries())

    def glob(self, pattern: str) -> Iterator[Self]:  # type: ignore[override]
        first, _, rest = pattern.partition("/")
        for name in self.entries():
            if fnmatchcase(name, first):
                yield from (self / name).glob(rest) if rest else [self / name]

    def rglob(self, pattern: str) -> Iterator[Self]:  # type: ignore[override]
        return (path for path in self.tree() if fnmatchcase(path.name, pattern))

    def entries(self) -> dict[str, Status]:
        """What lies in this folder, by name."""
        plain, listings = self._plain(), _LISTINGS.get()
        if len(plain.parts) < 3:
            return {}
        if listings is None:
            return stores.entries(str(plain))
        if (key := str(plain)) not in listings:
            above = plain.parent.entries() if any(str(each) in listings for each in plain.parents) else None
            listings[key] = stores.entries(key) if above is None or above.get(plain.name) == stores.FOLDER else {}
        return listings[key]

    def tree(self, skipping: tuple[str, ...] = ()) -> dict[Self, Status]:
        """All that lies below, but for what is in folders whose names begin so. A level is listed at once."""
        found: dict[Any, Status] = {}
        level: list[Any] = [self]
        while level:
            listed = zip(level, each_file(Url.entries, level), strict=True)  # type: ignore[arg-type]
            new = {folder / name: status for folder, entries in listed for name, status in entries.items()}
            level = [path for path, status in new.items() if status == stores.FOLDER]
            level = [path for path in level if not path.name.startswith(skipping)]
            found |= new
        return found

    def read_bytes(self) -> bytes:
        return stores.request("cat_file", self.address)

    def write_bytes(self, data: Any) -> int:
        stores.request("pipe_file", self.address, bytes(data))
        return len(data)

    def open(  # type: ignore[override]
        self,
        mode: str = "r",
        buffering: int = -1,
        encoding: str | None = None,
        errors: str | None = None,
        newline: str | None = None,
    ) -> Any:
        file: Any
        if "r" in mode:
            if (status := self.stat()) == stores.FOLDER:
                raise IsADirectoryError(errno.EISDIR, os.strerror(errno.EISDIR), str(self))
            file = stores.Reader(self.address, status.st_size, reads_ahead=buffering != 0)
            file = io.BufferedReader(file) if buffering else file
        else:
            earlier = self.read_bytes() if "a" in mode and self.is_file() else b""
            (file := stores.Writer(self.address)).write(earlier)
        return file if "b" in mode else io.TextIOWrapper(file, encoding, errors, newline)

    def mkdir(self, mode: int = 0o777, parents: bool = False, exist_ok: bool = False) -> None:
        pass

    def rmdir(self) -> None:
        pass

    def unlink(self, missing_ok: bool = False) -> None:
        """A store does not say whether there was such a file."""
        with suppress(FileNotFoundError):
            stores.request("rm_file", self.address)

    @property
    def address(self) -> str:
        return str(self._plain())

    def _plain(self) -> Self:
        """Without `..`, which stops at the bucket."""
        if ".." not in self.parts:
            return self
        return type(self)(*self.parts[:3], posixpath.normpath("/".join(["", *self.parts[3:]]))[1:])

    def _status(self, list_parent: bool) -> Status | None:
        plain, listings = self._plain(), _LISTINGS.get()
        if len(plain.parts) < 3:
            return None
        if listings is not None:
            if listings.get(str(plain)):
                return stores.FOLDER
            if len(plain.parts) > 3 and (list_parent or str(plain.parent) in listings):
                return plain.parent.entries().get(plain.name)
        with suppress(FileNotFoundError):
            return stores.status(str(plain))
        return None
