"""Lattices of the training data in Parquet: one row an utterance, and one list column for each array."""

import tempfile
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

import numpy as np
import pyarrow as pa

from senone.sequence.lattice import Paths, StateLattice
from senone.urls import Url
from storage.parquet import ragged_column, ragged_rows, read_table, write_table

FORMAT_VERSION = 1
_NAMES = [*StateLattice._fields[:-1], *Paths._fields]
_DTYPES = [np.float32 if name.endswith("costs") else np.int32 for name in _NAMES]


def write_state_lattices(path: Path, lattices: Mapping[str, StateLattice]) -> None:
    columns, rows = {"id": pa.array(list(lattices), pa.string())}, list(map(_arrays, lattices.values()))
    for index, (name, dtype) in enumerate(zip(_NAMES, _DTYPES, strict=True)):
        columns[name] = ragged_column([row[index] for row in rows], dtype)
    write_table(path, pa.table(columns), FORMAT_VERSION)


def read_state_lattices(path: Path) -> dict[str, StateLattice]:
    """By utterance id, in the order written."""
    table = read_table(path, FORMAT_VERSION)
    columns = [ragged_rows(table, name) for name in _NAMES]
    return {id_: _lattice([each[row] for each in columns]) for row, id_ in enumerate(table["id"].to_pylist())}


def map_state_lattices(paths: Iterable[Path], scratch: Path) -> dict[str, StateLattice]:
    """All the files' lattices, mapped from an unpacked copy: together they may be larger than memory.

    The copy lies in `scratch` or, if that is in a store, in the temporary folder.
    """
    ids: list[str] = []
    lengths: list[int] = []
    with tempfile.TemporaryFile(dir=None if isinstance(scratch, Url) else scratch) as file:
        for path in paths:
            for id_, lattice in read_state_lattices(path).items():
                ids.append(id_)
                lengths += map(len, _arrays(lattice))
                file.writelines(array.data for array in _arrays(lattice))
        file.flush()
        pieces = iter(np.split(np.asarray(np.memmap(file, np.int32, "c")), np.cumsum(lengths)[:-1]))
    return {id_: _lattice([next(pieces).view(dtype) for dtype in _DTYPES]) for id_ in ids}


def _arrays(lattice: StateLattice) -> list[np.ndarray]:
    return [*lattice[:-1], *lattice.paths]


def _lattice(arrays: Sequence[np.ndarray]) -> StateLattice:
    rows, senones, errors, reference, reference_costs, *paths = arrays
    return StateLattice(rows, senones, errors, reference, reference_costs, Paths(*paths))
