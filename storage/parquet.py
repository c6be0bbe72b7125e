"""Parquet files that carry their format's version and appear whole."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from senone.arrays import offsets_of
from senone.errors import InputError
from senone.files import replacing
from senone.urls import Url

_VERSION_KEY = b"senone.format_version"


def write_table(path: Path, table: pa.Table, version: int, compression: str = "zstd") -> None:
    table = table.replace_schema_metadata({_VERSION_KEY: str(version)})
    with replacing(path) as partial:
        pq.write_table(table, partial, compression=compression, use_dictionary=False, write_statistics=False)


def read_table(
    path: Path, version: int, columns: list[str] | None = None, former_mark: dict[bytes, bytes] | None = None
) -> pa.Table:
    """A file whose metadata is `former_mark` is of version 1."""
    with _source(path, whole=columns is None) as source, pq.ParquetFile(source) as file:
        metadata = file.schema_arrow.metadata or {}
        if _VERSION_KEY not in metadata and metadata != former_mark:
            raise InputError(f"{path} was not made by Senone.")
        if int(metadata.get(_VERSION_KEY, 1)) > version:
            raise InputError(f"{path} was made by a newer Senone. Upgrade.")
        return file.read(columns, use_threads=False)


def ragged_column(rows: Sequence[np.ndarray], dtype: np.typing.DTypeLike) -> pa.Array:
    values = np.concatenate([np.empty(0, dtype), *rows], dtype=dtype)
    return pa.LargeListArray.from_arrays(offsets_of([len(row) for row in rows]), values)


def ragged_rows(table: pa.Table, name: str) -> list[np.ndarray]:
    """Views of one array. They are writable, or Numba would compile every kernel again for them."""
    column = table[name].combine_chunks()
    return np.split(column.values.to_numpy(zero_copy_only=False, writable=True), column.offsets.to_numpy()[1:-1])


@contextmanager
def _source(path: Path, whole: bool) -> Iterator[object]:
    """From a store, only the columns that are wanted are fetched."""
    if not isinstance(path, Url):
        yield path
    elif whole:
        yield pa.BufferReader(path.read_bytes())
    else:
        with path.open("rb", buffering=0) as file:
            yield file
