"""Recognises a corpus's layout and hands its parts to their readers."""

from pathlib import Path

from senone.corpus.layouts.kaldi import read_kaldi
from senone.corpus.layouts.reader import Reading, Splits
from senone.corpus.layouts.table import read_table
from senone.corpus.records import SPLITS


def read_layout(path: Path, reading: Reading) -> Splits:
    splits: Splits = {}
    for split in SPLITS:
        if (table := path / f"{split}.tsv").is_file():
            with reading.problems.reading(table):
                splits |= read_table(table, split, reading)
        elif (path / split / "wav.scp").is_file():
            splits[split] = read_kaldi(path / split, reading)
    return splits
