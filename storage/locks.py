"""Locks, which are also signs of life: one is freed when its holder dies, however it dies.

On a disk the system does that. In an object store a lock is a folder of claims, each renewed by its process and void
LEASE_SECONDS after that stops. It needs no more of the store than that a listing shows what was just written.
"""

import random
import threading
import time
import uuid
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from pathlib import Path

from filelock import FileLock, Timeout

from senone import stores
from senone.errors import StoreError
from senone.urls import Url

LEASE_SECONDS = 60.0

_VOIDED = ".void"
_LEASES: ContextVar[frozenset["_Lease"]] = ContextVar("leases", default=frozenset())


@contextmanager
def holding(path: Path, while_waiting: Callable[[], None] = lambda: None) -> Iterator[None]:
    lock = _Lease(path) if isinstance(path, Url) else FileLock(path)
    while not _acquire(lock):
        while_waiting()
    if isinstance(lock, _Lease):
        _LEASES.set(_LEASES.get() | {lock})
    try:
        yield
    finally:
        _LEASES.set(_LEASES.get() - {lock})
        lock.release()


def confirm(path: Path) -> None:
    """Before a step that only its holder may take: StoreError if this lock was lost, as in a long outage."""
    for lease in _LEASES.get():
        if lease.folder == path:
            lease.confirm()


def is_held(path: Path) -> bool:
    if isinstance(path, Url):
        return any(age < LEASE_SECONDS for age in _ages(path.entries(), time.time()).values())
    if not path.exists():
        return False
    try:
        with FileLock(path, timeout=0):
            return False
    except Timeout:
        return True


def _acquire(lock: "_Lease | FileLock") -> bool:
    """Takes a moment when it fails."""
    if isinstance(lock, _Lease):
        return lock.acquire()
    with suppress(Timeout):
        lock.acquire(timeout=0.3)
    return lock.is_locked


def _ages(entries: dict[str, stores.Status], now: float) -> dict[str, float]:
    return {name: now - status.st_mtime for name, status in entries.items() if not name.endswith(_VOIDED)}


class _Lease:
    """Each side writes before it looks: a rival marks a claim void and then looks for a renewal, and the holder renews
    and then looks for the mark. So at least one of them sees the other."""

    def __init__(self, folder: Url) -> None:
        self.folder, self._claim = folder, folder / uuid.uuid4().hex
        self._released = threading.Event()
        self._renewer = threading.Thread(target=self._renew, daemon=True)

    def acquire(self) -> bool:
        self._claim.write_bytes(b"")
        while True:
            entries = stores.entries(self.folder.address)
            if (own := entries.pop(self._claim.name, None)) is None:
                raise StoreError(f"{self.folder}: the store does not list a file that was just written.")
            ages = _ages(entries, own.st_mtime)
            if any(age < LEASE_SECONDS for age in ages.values()):
                self._claim.unlink()
                time.sleep(random.uniform(0.5, 1.5) * LEASE_SECONDS / 60)  # Two that met must not meet again.
                return False
            if not (expired := [name for name in ages if name + _VOIDED not in entries]):
                self._renewer.start()
                return True
            for name in expired:
                (self.folder / (name + _VOIDED)).write_bytes(b"")

    def confirm(self) -> None:
        self._claim.write_bytes(b"")
        if self._claim.with_suffix(_VOIDED).exists():
            raise StoreError(f"{self.folder}: another run took this lock while this one could not reach the store.")

    def release(self) -> None:
        self._released.set()
        self._renewer.join()
        with suppress(StoreError):  # It expires anyway.
            self._claim.unlink()

    def _renew(self) -> None:
        while not self._released.wait(LEASE_SECONDS / 4):
            with suppress(StoreError, OSError):
                self._claim.write_bytes(b"")
