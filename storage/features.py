"""Raw features in Parquet: one row an utterance."""

from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from senone.arrays import Floats, Ints, offsets_of
from storage.parquet import read_table, write_table

FORMAT_VERSION = 1


class FeatureShard(NamedTuple):
    ids: list[str]
    speakers: list[str | None]
    recordings: list[str]  # The digest of each utterance's audio.
    frames: list[Floats]  # Each (frames, dimension) float32, before CMVN.


def write_features(path: Path, shard: FeatureShard) -> None:
    lengths, flat = [len(frames) for frames in shard.frames], np.concatenate(shard.frames)
    rows = pa.FixedSizeListArray.from_arrays(pa.array(flat.ravel(), pa.float32()), flat.shape[1])
    columns = {
        "id": pa.array(shard.ids, pa.string()),
        "speaker": pa.array(shard.speakers, pa.string()),
        "recording": pa.array(shard.recordings, pa.string()),
        "num_frames": pa.array(lengths, pa.int32()),
        "frames": pa.ListArray.from_arrays(pa.array(offsets_of(lengths), pa.int32()), rows),
    }
    # Floats hardly compress, and trying costs more than reading them.
    write_table(path, pa.table(columns), FORMAT_VERSION, compression="none")


def read_features(path: Path) -> FeatureShard:
    table = read_table(path, FORMAT_VERSION)
    rows = table["frames"].combine_chunks().flatten()
    flat = rows.flatten().to_numpy().reshape(len(rows), rows.type.list_size)
    frames = [flat[start:end] for start, end in pairwise(offsets_of(table["num_frames"].to_numpy()).tolist())]
    return FeatureShard(table["id"].to_pylist(), table["speaker"].to_pylist(), table["recording"].to_pylist(), frames)


def read_recordings(path: Path) -> list[str]:
    return read_table(path, FORMAT_VERSION, ["recording"])["recording"].to_pylist()


def read_lengths(path: Path) -> Ints:
    return read_table(path, FORMAT_VERSION, ["num_frames"])["num_frames"].to_numpy()


def read_ids(path: Path) -> list[str]:
    return read_table(path, FORMAT_VERSION, ["id"])["id"].to_pylist()
