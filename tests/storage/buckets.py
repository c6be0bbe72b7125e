"""An object store in memory, which counts what is read from it and can be made to fail."""

import uuid
from collections import Counter
from typing import ClassVar

import fsspec
from fsspec.implementations.memory import MemoryFileSystem

from senone.urls import as_path


class Store(MemoryFileSystem):
    protocol = "store"
    fetched: ClassVar = Counter()  # Bytes, by the object's name.
    failures: ClassVar = []  # Each read takes the first of these, and raises it unless it is None.

    @classmethod
    def _strip_protocol(cls, path):
        return super()._strip_protocol(path.removeprefix("store://"))

    def cat_file(self, path, start=None, end=None):
        if self.failures and (failure := self.failures.pop(0)):
            raise failure
        content = super().cat_file(path, start, end)
        self.fetched[path.rpartition("/")[2]] += len(content)
        return content


fsspec.register_implementation("store", Store, clobber=True)


def new_bucket():
    Store.fetched.clear()
    Store.failures.clear()
    return as_path(f"store://{uuid.uuid4().hex}")


def upload(folder):
    target = new_bucket() / folder.name
    for path in folder.rglob("*"):
        if path.is_file():
            (target / path.relative_to(folder)).write_bytes(path.read_bytes())
    return target
