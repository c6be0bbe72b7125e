import duckdb
import numpy as np
import pandas as pd
import pyarrow.parquet as pq
import pytest

from senone.errors import InputError
from storage.features import FeatureShard, read_features, write_features
from storage.parquet import write_table

FRAMES = [np.arange(6, dtype="f4").reshape(3, 2), np.zeros((0, 2), "f4"), np.ones((1, 2), "f4")]


@pytest.fixture
def part(tmp_path):
    write_features(
        tmp_path / "part-00000.parquet", FeatureShard(["a", "b", "c"], ["x", None, "x"], list("123"), FRAMES)
    )
    (tmp_path / "_manifest.json").write_text("{}")
    return tmp_path / "part-00000.parquet"


def test_features_come_back_as_they_were(part):
    shard = read_features(part)
    assert (shard.ids, shard.speakers) == (["a", "b", "c"], ["x", None, "x"])
    assert [each.tolist() for each in shard.frames] == [each.tolist() for each in FRAMES]


def test_other_programs_open_the_folder_as_it_is(part):
    assert pq.read_table(part.parent)["num_frames"].to_pylist() == [3, 0, 1]
    np.testing.assert_array_equal(np.stack(pd.read_parquet(part.parent)["frames"][0]), FRAMES[0])
    assert duckdb.execute(
        "select frames[2] from read_parquet(?) where id = 'a'", [f"{part.parent}/*.parquet"]
    ).fetchall() == [([2, 3],)]


def test_a_newer_format_is_refused(part):
    write_table(part, pq.read_table(part), version=2)
    with pytest.raises(InputError, match="newer Senone"):
        read_features(part)
