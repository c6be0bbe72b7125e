"""The table of each phone's phonological features."""

import csv
import re
import unicodedata
from collections.abc import Iterator, Sequence
from itertools import islice
from pathlib import Path
from typing import NamedTuple

import numpy as np

from senone.arrays import Ints
from senone.errors import InputError
from senone.hmm.phones import GARBAGE_NAME, MAX_PHONES, SILENCE_NAME
from senone.text import read_lines

ARPABET = Path(__file__).with_name("arpabet.tsv")
NONE, UNLISTED, SILENT = "none", "unlisted", "silence"
MAX_FEATURES = 100
MAX_LINES = 20 * MAX_PHONES

_FIRST_HEADINGS = ("phone", "phones", "phoneme", "phonemes")
_BLANKS = frozenset({"", "-", "–", "—", "n/a", "na", "#n/a"})
_STRESS = re.compile(r"(?<=\D)\d$|[ˈˌ]")


class Table(NamedTuple):
    features: tuple[str, ...]
    rows: dict[str, tuple[str, ...]]  # Each phone's value of each feature.


class Targets(NamedTuple):
    """What a table says of one phone set."""

    values: dict[str, tuple[str, ...]]  # Of each feature: those that some phone has.
    classes: Ints  # (bases, features) indices into those
    unlisted: list[str]


def read_table(path: Path) -> Table:
    """A header of `phone` and the features' names, then a row for each phone. A blank value is `none`."""
    lines = _rows(path)
    number, (_, *headings) = next(lines)
    features = tuple(_trimmed([heading.casefold() for heading in headings]))
    if len(features) > MAX_FEATURES:
        raise InputError(f"{path}:{number}: there are {len(features)} features, over the limit of {MAX_FEATURES}")
    if len({"", *_FIRST_HEADINGS, *features}) < 1 + len(_FIRST_HEADINGS) + len(features):
        raise InputError(f"{path}:{number}: each column needs a name of its own")
    rows: dict[str, tuple[str, ...]] = {}
    for number, (phone, *cells) in lines:
        if len(phone.split()) != 1 or (not cells and re.search(r".[,;].", phone)):
            raise InputError(
                f"{path}:{number}: the row must start with one phone, not {phone!r}. Separate cells as the header does."
            )
        if len(cells := _trimmed(cells)) > len(features):
            raise InputError(f"{path}:{number}: {phone} has {len(cells)} values for {len(features)} features")
        cells = [cell.casefold() for cell in cells] + [""] * (len(features) - len(cells))
        values = tuple(NONE if cell in _BLANKS else cell for cell in cells)
        if rows.setdefault(phone, values) != values:
            raise InputError(f"{path}:{number}: {phone} has a row already, with other values")
    if not rows:
        raise InputError(f"{path}:{number}: no phone follows the header")
    return Table(features, rows)


def targets_for(table: Table, phones: Sequence[str]) -> Targets:
    """A phone takes the row of its own name, or else one that differs in case, or else in stress too."""
    names = sorted(table.rows, reverse=True)  # Where several match, the first in order is left standing.
    lookups = [(key, {key(name): table.rows[name] for name in names}) for key in (_composed, _caseless, _unstressed)]
    rows, unlisted = [], []
    for phone in phones:
        row = next((known[key(phone)] for key, known in lookups if key(phone) in known), None)
        silent = phone in (SILENCE_NAME, GARBAGE_NAME)
        if row is None and not silent:
            unlisted.append(phone)
        rows.append(row or (SILENT if silent else UNLISTED,) * len(table.features))
    columns = [np.unique(column, return_inverse=True) for column in zip(*rows, strict=True)]
    values = {name: tuple(column[0].tolist()) for name, column in zip(table.features, columns, strict=True)}
    return Targets(values, np.column_stack([classes for _, classes in columns]), unlisted)


def _rows(path: Path) -> Iterator[tuple[int, list[str]]]:
    """The header and the rows after it, as cells. Titles, comments and blank rows are passed over."""
    lines = [_composed(line).replace("\xa0", " ") for _, line in islice(read_lines(path), MAX_LINES + 1)]
    if len(lines) > MAX_LINES or any(len(line) > csv.field_size_limit() for line in lines):
        raise InputError(f"{path}: too large for a table of phones, whose limit is {MAX_LINES:,} short lines")
    places = ((delimiter, index) for delimiter in "\t,; " for index in range(len(lines)))
    delimiter, first = next((each for each in places if _is_header(_cells(lines[each[1]], each[0]))), ("", 0))
    if not delimiter:
        raise InputError(f"{path}:1: there is no header. Start with the columns' names: phone, then each feature.")
    for number, line in enumerate(lines[first:], first + 1):
        if any(cells := _cells(line, delimiter)) and not cells[0].startswith("#"):
            yield number, cells


def _cells(line: str, delimiter: str) -> list[str]:
    if delimiter == " ":
        return line.split()
    return [cell.strip() for cell in next(csv.reader([line], delimiter=delimiter, skipinitialspace=True), [])]


def _is_header(cells: list[str]) -> bool:
    return len(_trimmed(cells)) > 1 and cells[0].casefold() in _FIRST_HEADINGS


def _trimmed(cells: list[str]) -> list[str]:
    return cells[: max((index + 1 for index, cell in enumerate(cells) if cell), default=0)]


def _composed(name: str) -> str:
    return unicodedata.normalize("NFC", name)


def _caseless(name: str) -> str:
    return _composed(name.casefold())


def _unstressed(name: str) -> str:
    return _STRESS.sub("", _caseless(name))
