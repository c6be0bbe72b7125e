"""TSV and CSV manifests, Common Voice's among them, as scripts and spreadsheets save them."""

import csv
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from senone.corpus.audio import AUDIO_SUFFIXES
from senone.corpus.layouts.manifest import Row, match_columns, read_rows
from senone.corpus.layouts.reader import Reading, Splits
from senone.problems import Problems
from senone.text import read_lines

_DELIMITERS = "\t,;|"
_MAX_TITLE_LINES = 50
_MAX_LINES_IN_A_ROW = 200
_WITHOUT_HEADER = ({"id": 0, "audio": 1, "speaker": 2, "text": 3}, {"audio": 0, "text": 1})


class _Shape(NamedTuple):
    delimiter: str
    columns: dict[str, int]
    headings: list[str]
    first_row: int  # An index into the lines.


def read_table(path: Path, split: str, reading: Reading) -> Splits:
    """Read a manifest whose header names at least an audio column and a text column."""
    lines = [line for _, line in read_lines(path)]
    shape = _from_header(lines) or _from_first_row(lines)
    if shape is None and not reading.needs_text:
        shape = _from_header(lines, ("audio",))
    if shape is None:
        remedy = "Start the file with the column names: id, audio, speaker, text."
        message = "no header names an audio column" + " and a text column" * reading.needs_text
        reading.problems.refuse(f"{path}:1", message, remedy)
        return {}
    rows = _rows(path, lines, shape, reading.problems)
    return read_rows(path, rows, split, reading, decimal_comma=shape.delimiter == ";")


def is_table(path: Path) -> bool:
    """Whether the file starts as a manifest does."""
    lines = [line for _, line in islice(read_lines(path), _MAX_TITLE_LINES)]
    return bool(_from_header(lines) or _from_first_row(lines))


def _from_header(lines: list[str], needed: tuple[str, ...] = ("audio", "text")) -> _Shape | None:
    for index, line in enumerate(lines[:_MAX_TITLE_LINES]):
        for delimiter in _DELIMITERS:
            headings = _trimmed(line.split(delimiter))
            columns = match_columns(headings)
            if all(field in columns for field in needed):
                return _Shape(delimiter, columns, headings, index + 1)
    return None


def _from_first_row(lines: list[str]) -> _Shape | None:
    first = next((line for line in lines if line.strip()), "")
    for delimiter in _DELIMITERS:
        cells = [cell.strip(' "') for cell in first.split(delimiter)]
        for columns in _WITHOUT_HEADER:
            if len(cells) == len(columns) and cells[columns["audio"]].lower().endswith(AUDIO_SUFFIXES):
                return _Shape(delimiter, columns, list(columns), 0)
    return None


def _rows(path: Path, lines: list[str], shape: _Shape, problems: Problems) -> Iterator[tuple[int, Row]]:
    width = len(shape.headings)
    header = lines[shape.first_row - 1] if shape.first_row else None
    index = shape.first_row
    while index < len(lines):
        number, line = index + 1, lines[index]
        cells, used = _cells(lines, index, shape)
        index += used
        if not cells or line.lstrip("\ufeff") == header:  # Files joined end to end repeat their header.
            continue
        if cells[0].startswith("#") and not any(cell.lower().endswith(AUDIO_SUFFIXES) for cell in cells):
            continue
        if len(cells) > width and shape.columns.get("text") == width - 1:
            cells = [*cells[: width - 1], " ".join(cells[width - 1 :])]  # A transcript with unquoted commas.
        if len(cells) > width:
            message = f"the row has {len(cells)} cells and the header {width}"
            problems.refuse(f"{path}:{number}", message, f"Put quotes around a cell that holds {shape.delimiter!r}.")
        elif len(cells) == 1 and any(suffix + " " in cells[0].lower() for suffix in AUDIO_SUFFIXES):
            message = "the row has one cell where the header has several"
            problems.refuse(f"{path}:{number}", message, f"Separate its cells with {shape.delimiter!r}.")
        else:
            yield number, {field: cells[column] for field, column in shape.columns.items() if column < len(cells)}


def _cells(lines: list[str], index: int, shape: _Shape) -> tuple[list[str], int]:
    """The cells of the row that starts at `index`, and how many lines it takes.

    Spreadsheets quote cells, even across lines, while Common Voice leaves a sentence's own quotes unbalanced.
    Quoting counts only where it is well formed and swallows no other row.
    """
    line = lines[index]
    if '"' in line:
        last = min(index + _MAX_LINES_IN_A_ROW, len(lines))
        following = (lines[each].rstrip(" ") + "\n" for each in range(index, last))
        reader = csv.reader(following, delimiter=shape.delimiter, skipinitialspace=True, strict=True)
        try:
            cells = next(reader)
        except csv.Error:
            pass
        else:
            swallowed = " ".join(cell.partition("\n")[2] for cell in cells).lower()
            if not any(suffix in swallowed for suffix in AUDIO_SUFFIXES):
                return _trimmed(cells), reader.line_num
        return _trimmed([cell.strip().strip('"') for cell in line.split(shape.delimiter)]), 1
    return _trimmed(line.split(shape.delimiter)), 1


def _trimmed(cells: list[str]) -> list[str]:
    cells = [cell.strip() for cell in cells]
    while cells and not cells[-1]:
        cells.pop()
    return cells
