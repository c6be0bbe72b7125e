"""The utterances that long recordings were cut into, in Parquet. They name their recording by its id, not its path."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

import pyarrow as pa

from senone.corpus.records import Utterance
from storage.parquet import read_table, write_table

FORMAT_VERSION = 1
PIECES_FILE = "pieces.parquet"
_SCHEMA = pa.schema(
    {"id": pa.string(), "recording": pa.string(), "start": pa.float64(), "end": pa.float64(), "text": pa.string()}
)


def write_pieces(folder: Path, pieces: Mapping[str, Sequence[Utterance]]) -> None:
    """`pieces` are under the ids of their recordings."""
    rows = [
        {"id": each.id, "recording": recording, "start": each.start, "end": each.end, "text": " ".join(each.words)}
        for recording, own in pieces.items()
        for each in own
    ]
    write_table(folder / PIECES_FILE, pa.Table.from_pylist(rows, _SCHEMA), FORMAT_VERSION)


def read_pieces(folder: Path, recordings: Sequence[Utterance]) -> list[Utterance]:
    by_id = {each.id: replace(each, phones=()) for each in recordings}
    rows = zip(*read_table(folder / PIECES_FILE, FORMAT_VERSION).to_pydict().values(), strict=True)
    return [
        replace(by_id[recording], id=id_, start=start, end=end, words=tuple(text.split()))
        for id_, recording, start, end, text in rows
    ]
