"""Requests to object stores, through fsspec. They wait out a short outage.

Credentials come from the environment of the process that asks, and are in nothing that is passed around.
"""

import errno
import glob
import io
import logging
import math
import os
import re
import time
from collections import deque
from contextlib import suppress
from datetime import datetime
from functools import cache
from stat import S_IFDIR, S_IFREG
from typing import Any, NamedTuple

from senone.errors import StoreError

logger = logging.getLogger(__name__)

PATIENCE_SECONDS = 120

_FIRST_BLOCK, _LARGEST_BLOCK = 32 << 10, 8 << 20
_OPTIONS = {"s3": {"max_concurrency": 1}}  # Otherwise s3fs asks for an object's size before each read.
_PASSING = {None, errno.EIO, errno.EBUSY, errno.ETIMEDOUT, errno.EHOSTUNREACH, errno.ENETUNREACH}
_PASSING.add(getattr(errno, "EREMOTEIO", errno.EIO))
_SECRETS = re.compile(r"(?<=://)\S*@|(?<=\S)\?\S*=\S*")


class Status(NamedTuple):
    """The part of `os.stat_result` that a store can give."""

    st_mode: int
    st_size: int = 0
    st_mtime: float = 0.0  # By the store's clock.
    tag: str = ""  # Changes with the content.

    @property
    def st_mtime_ns(self) -> int:
        return round(self.st_mtime * 1e9)


FOLDER = Status(S_IFDIR)


def without_credentials(text: str) -> str:
    return _SECRETS.sub("", text)


def missing(url: str) -> FileNotFoundError:
    return FileNotFoundError(errno.ENOENT, os.strerror(errno.ENOENT), url)


def status(url: str) -> Status:
    return _status(request("info", url))


def entries(url: str) -> dict[str, Status]:
    """What lies in a folder, by name. Nothing, if there is no such folder."""
    with suppress(FileNotFoundError, NotADirectoryError):
        listed = request("ls", url, detail=True)
        prefix = _store(url).files._strip_protocol(url).rstrip("/") + "/"
        named = ((each["name"].rstrip("/"), each) for each in listed)
        return {name.removeprefix(prefix): _status(each) for name, each in named if name.startswith(prefix)}
    return {}


def remove(urls: list[str]) -> None:
    """Objects of one store, in few requests. fsspec would take some names for patterns, so those go singly."""
    if plain := [url for url in urls if not glob.has_magic(url)]:
        with suppress(FileNotFoundError):
            _store(plain[0]).call("rm", plain[0], plain)
    for url in filter(glob.has_magic, urls):
        with suppress(FileNotFoundError):
            request("rm_file", url)


def request(method: str, url: str, *arguments: Any, **options: Any) -> Any:
    """Call a method of the URL's file system. Raises FileNotFoundError or StoreError, and nothing else."""
    return _store(url).call(method, url, url, *arguments, **options)


class _Store:
    def __init__(self, root: str) -> None:
        import fsspec

        scheme = root.partition(":")[0]
        try:
            self.files = fsspec.url_to_fs(root, use_listings_cache=False, **_OPTIONS.get(scheme, {}))[0]
        except (ImportError, ValueError, OSError) as error:
            lacks_extra = scheme == "s3" and isinstance(error, ImportError)
            reason = "s3fs is missing. Install Senone with its extra `s3`, on workers too." if lacks_extra else error
            raise StoreError(without_credentials(f"{root} cannot be opened: {reason}")) from None
        self._silent_since = -math.inf  # One that has never answered is misconfigured, and not worth waiting for.

    def call(self, method: str, url: str, *arguments: Any, **options: Any) -> Any:
        began, pause = time.monotonic(), 0.5
        while True:
            try:
                answer = getattr(self.files, method)(*arguments, **options)
            except FileNotFoundError:
                self._silent_since = math.inf
                raise missing(url) from None
            except Exception as error:
                reason = without_credentials(getattr(error, "strerror", None) or str(error) or type(error).__name__)
                if not _may_pass(error):
                    advice = "Check the URL, and the credentials in the environment of this process and of each worker."
                    raise StoreError(f"{url}: {reason.rstrip('.')}. {advice}") from None
                if self._silent_since == math.inf:
                    self._silent_since = time.monotonic()
                    logger.warning("The store does not answer. Trying for %d s: %s", PATIENCE_SECONDS, reason)
                if time.monotonic() - min(began, self._silent_since) > PATIENCE_SECONDS:
                    raise StoreError(f"{url}: the store does not answer: {reason}") from None
                time.sleep(pause := min(2 * pause, 5))
            else:
                self._silent_since = math.inf
                return answer


def _store(url: str) -> _Store:
    return _store_at("/".join(url.split("/", 3)[:3]))


_store_at = cache(_Store)


def _may_pass(error: Exception) -> bool:
    if isinstance(error, ConnectionError | TimeoutError):
        return True
    if isinstance(error, OSError):
        return not isinstance(error, PermissionError) and error.errno in _PASSING
    # Each client library has classes of its own for a broken connection.
    return any(re.search("Connect|Timeout|Payload|Incomplete|HTTP|Parser", each.__name__) for each in type(error).mro())


def _status(info: dict[str, Any]) -> Status:
    if info["type"] == "directory":
        return FOLDER
    moment = next(filter(None, map(info.get, ("LastModified", "last_modified", "mtime", "created"))), 0)
    seconds = moment.timestamp() if isinstance(moment, datetime) else float(moment)
    return Status(S_IFREG, info["size"], seconds, str(info.get("ETag") or info.get("etag") or seconds).strip('"'))


class Reader(io.RawIOBase):
    """An object, fetched in blocks that grow while it is read in order. So a header costs one small request."""

    def __init__(self, url: str, size: int, reads_ahead: bool) -> None:
        self._url, self._size, self._reads_ahead, self._position = url, size, reads_ahead, 0
        self._blocks: deque[tuple[int, bytes]] = deque(maxlen=3)  # Each with its start.
        self._failure: Exception | None = None

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        self._position = max(offset + (0, self._position, self._size)[whence], 0)
        return self._position

    def readinto(self, buffer: Any) -> int:
        view = memoryview(buffer).cast("B")[: max(self._size - self._position, 0)]
        done = 0
        while done < len(view):
            start, block = self._block(len(view) - done)
            piece = memoryview(block)[self._position - start :][: len(view) - done]
            view[done : done + len(piece)] = piece
            done, self._position = done + len(piece), self._position + len(piece)
        return done

    def readall(self) -> bytes:
        return self.read(max(self._size - self._position, 0)) or b""

    def close(self) -> None:
        """libsndfile takes a failed read for the end of the file, so the failure is raised again here."""
        super().close()
        failure, self._failure = self._failure, None
        if failure:
            raise failure

    def _block(self, wanted: int) -> tuple[int, bytes]:
        if self._failure:
            raise self._failure
        ahead = _FIRST_BLOCK
        for start, block in self._blocks:
            if start <= self._position < start + len(block):
                return start, block
            if self._position == start + len(block):
                ahead = min(4 * len(block), _LARGEST_BLOCK)
        end = min(self._position + max(wanted, ahead * self._reads_ahead), self._size)
        try:
            block = request("cat_file", self._url, start=self._position, end=end)
            if len(block) != end - self._position:
                raise StoreError(f"{self._url} changed while it was being read.")
        except (FileNotFoundError, StoreError) as error:
            self._failure = error
            raise
        self._blocks.append((self._position, block))
        return self._blocks[-1]


class Writer(io.BytesIO):
    """An object that is stored whole when it is closed."""

    def __init__(self, url: str) -> None:
        self._url = url

    def close(self) -> None:
        if not self.closed:
            content = self.getvalue()
            super().close()
            request("pipe_file", self._url, content)
