"""Alignments in Parquet: one row an utterance, with lists that run over its HMM states."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pyarrow as pa

from senone.hmm.alignment import Alignment
from storage.parquet import read_table, write_table

FORMAT_VERSION = 1
_LISTS = ("phones", "steps", "durations")


def write_alignment(path: Path, ids: Sequence[str], alignment: Alignment) -> None:
    offsets = pa.array(alignment.offsets, pa.int32())
    lists = {name: pa.ListArray.from_arrays(offsets, getattr(alignment, name)) for name in _LISTS}
    write_table(path, pa.table({"id": pa.array(ids, pa.string()), **lists}), FORMAT_VERSION)


def read_alignment(path: Path) -> Alignment:
    table = read_table(path, FORMAT_VERSION, list(_LISTS))
    lists = [table[name].combine_chunks() for name in _LISTS]
    return Alignment(np.array(lists[0].offsets, np.int64), *(np.array(each.flatten(), np.int32) for each in lists))
