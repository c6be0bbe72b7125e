import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from senone.errors import InputError
from storage.lattices import read_lattices, write_lattices
from tests.senone.lattice.random_lattices import random_lattice


@pytest.mark.parametrize("count", [0, 1, 10])
def test_round_trip(tmp_path, count):
    lattices = {f"utterance-{seed}": random_lattice(seed) for seed in reversed(range(count))}
    write_lattices(tmp_path / "lattices.parquet", lattices)
    found = read_lattices(tmp_path / "lattices.parquet")
    assert list(found) == list(lattices) == pq.read_table(tmp_path / "lattices.parquet")["id"].to_pylist()
    for id_, lattice in lattices.items():
        for written, read in zip(lattice, found[id_], strict=True):
            np.testing.assert_array_equal(read, written, strict=True)
            assert read.flags.writeable


def test_the_first_releases_files_still_open(tmp_path):
    write_lattices(path := tmp_path / "lattices.parquet", {"a": (lattice := random_lattice(0))})
    pq.write_table(pq.read_table(path).replace_schema_metadata({"format": "senone-lattices-1"}), path)
    np.testing.assert_equal(read_lattices(path), {"a": lattice})


def test_other_files_are_refused(tmp_path):
    pq.write_table(pa.table({"id": ["a"]}), tmp_path / "other.parquet")
    (tmp_path / "broken.parquet").write_bytes(b"PAR1")
    for name in ("other.parquet", "broken.parquet", "absent.parquet"):
        with pytest.raises(InputError, match=name):
            read_lattices(tmp_path / name)
