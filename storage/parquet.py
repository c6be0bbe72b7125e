"""Parquet files that carry their format's version and appear whole."""

from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

from senone.errors import InputError
from senone.files import replacing

_VERSION_KEY = b"senone.format_version"


def write_table(path: Path, table: pa.Table, version: int, compression: str = "zstd") -> None:
    table = table.replace_schema_metadata({_VERSION_KEY: str(version)})
    with replacing(path) as partial:
        pq.write_table(table, partial, compression=compression, use_dictionary=False, write_statistics=False)


def read_table(path: Path, version: int, columns: list[str] | None = None) -> pa.Table:
    with pq.ParquetFile(path) as file:
        if int(file.schema_arrow.metadata[_VERSION_KEY]) > version:
            raise InputError(f"{path} was made by a newer Senone. Upgrade.")
        return file.read(columns, use_threads=False)
