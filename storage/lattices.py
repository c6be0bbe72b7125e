"""Lattices in Parquet: one row an utterance, with its id and one list column for each field of `Lattice`."""

from collections.abc import Mapping
from pathlib import Path

import pyarrow as pa

from senone.errors import InputError
from senone.lattice.lattice import Lattice
from storage.parquet import ragged_column, ragged_rows, read_table, write_table

FORMAT_VERSION = 1
_FORMER_MARK = {b"format": b"senone-lattices-1"}
_DTYPES = dict.fromkeys(Lattice._fields, "int32") | {
    "acoustic_costs": "float32",
    "graph_costs": "float32",
    "phone_offsets": "int64",
}


def write_lattices(path: Path, lattices: Mapping[str, Lattice]) -> None:
    columns = {"id": pa.array(list(lattices), pa.string())}
    for name, dtype in _DTYPES.items():
        columns[name] = ragged_column([getattr(lattice, name) for lattice in lattices.values()], dtype)
    write_table(path, pa.table(columns), FORMAT_VERSION)


def read_lattices(path: Path) -> dict[str, Lattice]:
    """The lattices by utterance id, in the order written. Their arrays are views of one array a column."""
    try:
        table = read_table(path, FORMAT_VERSION, former_mark=_FORMER_MARK)
    except (OSError, pa.ArrowInvalid) as error:
        raise InputError(f"{path}: cannot read lattices: {error}") from error
    if not {"id", *Lattice._fields} <= set(table.column_names):
        raise InputError(f"{path}: holds no lattices")
    fields = [ragged_rows(table, name) for name in Lattice._fields]
    return {id_: Lattice(*(field[row] for field in fields)) for row, id_ in enumerate(table["id"].to_pylist())}
