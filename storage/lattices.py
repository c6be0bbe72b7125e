"""Lattices in Parquet: one row an utterance, with its id and one list column for each field of `Lattice`."""

from collections.abc import Mapping
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from senone.arrays import offsets_of
from senone.errors import InputError
from senone.lattice.lattice import Lattice

_FORMAT_KEY, _FORMAT = b"format", b"senone-lattices-1"
_DTYPES = dict.fromkeys(Lattice._fields, "int32") | {
    "acoustic_costs": "float32",
    "graph_costs": "float32",
    "phone_offsets": "int64",
}


def write_lattices(path: Path, lattices: Mapping[str, Lattice]) -> None:
    columns = {"id": pa.array(list(lattices), pa.string())}
    for name, dtype in _DTYPES.items():
        rows = [getattr(lattice, name) for lattice in lattices.values()]
        values = np.concatenate([np.empty(0, dtype), *rows], dtype=dtype)
        columns[name] = pa.LargeListArray.from_arrays(offsets_of([len(row) for row in rows]), values)
    table = pa.table(columns, metadata={_FORMAT_KEY: _FORMAT})
    pq.write_table(table, path, compression="zstd", use_dictionary=False, write_statistics=False)


def read_lattices(path: Path) -> dict[str, Lattice]:
    """The lattices by utterance id, in the order written. Their arrays are views of one array a column."""
    try:
        with pq.ParquetFile(path) as file:
            if (file.schema_arrow.metadata or {}).get(_FORMAT_KEY) != _FORMAT:
                raise InputError(f"{path}: not lattices in the format {_FORMAT.decode()}")
            table = file.read(use_threads=False)
    except (OSError, pa.ArrowInvalid) as error:
        raise InputError(f"{path}: cannot read lattices: {error}") from error
    fields = []
    for name in Lattice._fields:
        column = table[name].combine_chunks()
        # Writable, like a decoder's arrays: Numba would compile every kernel again for read-only ones.
        values = column.values.to_numpy(zero_copy_only=False, writable=True)
        fields.append(np.split(values, column.offsets.to_numpy()[1:-1]))
    return {id_: Lattice(*(field[row] for field in fields)) for row, id_ in enumerate(table["id"].to_pylist())}
