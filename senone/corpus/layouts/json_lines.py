"""JSON Lines manifests, NeMo's among them, and JSON files that hold one list or table of records."""

import json
from collections.abc import Iterator
from functools import lru_cache
from itertools import chain, islice
from pathlib import Path
from typing import Any

from senone.corpus.layouts.manifest import Row, match_columns, read_rows
from senone.corpus.layouts.reader import Reading, Splits
from senone.problems import Problems
from senone.text import read_lines

Record = dict[str, Any]
_RECORDS_TRIED = 20


def read_json_manifest(path: Path, split: str, reading: Reading) -> Splits:
    """Read records whose keys are named as a table's columns are."""
    return read_rows(path, _rows(path, reading.problems), split, reading)


def is_json_manifest(path: Path) -> bool:
    """Whether one of the first records names audio and text."""
    records = islice(read_records(path, Problems()), _RECORDS_TRIED)
    return any({"audio", "text"} <= _keys(tuple(record)).keys() for _, record in records)


def read_records(path: Path, problems: Problems) -> Iterator[tuple[int, Record]]:
    """Each record with its line number or, in a file that is one JSON value, with the line where that starts."""
    lines = ((number, line.strip().lstrip("\ufeff")) for number, line in read_lines(path))
    lines = ((number, line) for number, line in lines if line and not line.startswith(("#", "//")))
    for number, line in lines:
        if line.startswith("[") or line == "{":
            yield from _decode(path, [(number, line), *lines], problems)
        else:
            yield from _decode(path, [(number, line.removesuffix(","))], problems)


def _decode(path: Path, lines: list[tuple[int, str]], problems: Problems) -> Iterator[tuple[int, Record]]:
    text, number = "\n".join(line for _, line in lines), lines[0][0]
    try:
        value = json.loads(text, strict=False)
    except (ValueError, RecursionError) as error:
        number = lines[getattr(error, "lineno", 1) - 1][0]
        message = f"this is not valid JSON ({getattr(error, 'msg', 'it is too large or too deep')})"
        problems.refuse(f"{path}:{number}", message, "Write one JSON object on each line.")
        return
    if isinstance(value, dict) and value and all(isinstance(each, dict) for each in value.values()):
        value = [{"id": key} | record for key, record in value.items()]
    for record in value if isinstance(value, list) else [value]:
        if isinstance(record, dict):
            yield number, record
        else:
            problems.refuse(f"{path}:{number}", "this is not a JSON object", "Write one JSON object on each line.")
            return


def as_text(value: object) -> str:
    """A JSON value as a cell of a table would hold it."""
    if isinstance(value, dict):  # Hugging Face wraps a file's name.
        value = value.get("path")
    parts = value if isinstance(value, list) else [value]
    text = " ".join(str(part) for part in parts if isinstance(part, str | int | float) and part == part)  # Not NaN.
    return text.encode(errors="replace").decode().replace("\0", " ").strip()  # JSON can spell what text cannot.


def _rows(path: Path, problems: Problems) -> Iterator[tuple[int, Row]]:
    records = read_records(path, problems)
    first = next(records, None)
    if first and not _keys(tuple(first[1])).keys() & {"audio", "text"}:
        remedy = "Give each record `audio` and `text`, and optionally `id` and `speaker`."
        problems.refuse(f"{path}:{first[0]}", "no key names the audio or the text", remedy)
    elif first:
        for number, record in chain([first], records):
            yield number, {field: as_text(record[key]) for field, key in _keys(tuple(record)).items()}


@lru_cache(maxsize=64)
def _keys(keys: tuple[str, ...]) -> dict[str, str]:
    return {field: keys[index] for field, index in match_columns(keys).items()}
