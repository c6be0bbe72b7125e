"""Training transcripts in Parquet, sharded like the features."""

from collections.abc import Sequence
from pathlib import Path

import pyarrow as pa

from storage.parquet import read_table, write_table

FORMAT_VERSION = 1


def write_words(path: Path, ids: Sequence[str], transcripts: Sequence[Sequence[str]]) -> None:
    columns = {"id": pa.array(ids, pa.string()), "words": pa.array(transcripts, pa.list_(pa.string()))}
    write_table(path, pa.table(columns), FORMAT_VERSION)


def read_words(path: Path) -> list[list[str]]:
    return read_table(path, FORMAT_VERSION, ["words"])["words"].to_pylist()
