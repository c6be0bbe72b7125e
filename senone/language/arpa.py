"""The ARPA text format of back-off n-gram models."""

import gzip
import math
import re
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from senone.arrays import Floats, Ints
from senone.errors import InputError
from senone.language.ngram import END, FIRST_WORD, IMPOSSIBLE, MARKERS, NgramModel, TrieBuilder
from senone.language.renaming import rename_words
from senone.text import normalise_word, read_lines

MAX_ORDER = 20
MAX_NGRAMS = 200_000_000

_BATCH_LINES = 200_000
_NUMBER = r"(?i)^([-+]?(\d+\.?\d*|\.\d+)(e[-+]?\d+)?|-inf(inity)?)$"
_COUNT = re.compile(r"ngram\s+(\d{1,9})\s*=\s*(\d{1,18})", re.IGNORECASE)
_HEADING = re.compile(r"\\(\d{1,9})-grams:", re.IGNORECASE)


class _Entries(NamedTuple):
    """N-grams of one order, as the file lists them."""

    line_numbers: Ints  # (ngrams,)
    tokens: Ints  # (ngrams, order)
    costs: Floats  # (ngrams,)
    backoffs: Floats  # (ngrams,)


def read_arpa(path: Path) -> NgramModel:
    """Read a model, gzipped or not. Its words are normalised, and those that then coincide are merged."""
    lines = iter(read_lines(path))
    if not any(line.strip().lower() == "\\data\\" for _, line in lines):
        raise InputError(f"{path}: not an ARPA model: there is no \\data\\ line")
    parser = _Parser(path)
    while not parser.ended and (batch := list(islice(lines, _BATCH_LINES))):
        parser.feed(batch)
    model = _assemble(path, *parser.finish())
    return rename_words(model, [normalise_word(word) for word in model.words])


class _Parser:
    """Takes what follows `\\data\\` in batches of lines, so that the text is never in memory all at once."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.ended = False
        self.announced: dict[int, int] = {}
        self.sections: list[list[_Entries]] = []
        self.token_of = {marker: token for token, marker in enumerate(MARKERS)}

    def feed(self, batch: list[tuple[int, str]]) -> None:
        numbers = np.array([number for number, _ in batch])
        lines = pc.utf8_trim_whitespace(pa.array([line for _, line in batch], pa.large_string()))
        filled = pc.not_equal(lines, "")
        numbers, lines = numbers[np.asarray(filled)], lines.filter(filled)
        start = 0
        for stop in [*np.flatnonzero(np.asarray(pc.starts_with(lines, "\\"))), len(lines)]:
            if not self.sections:
                for number, line in zip(numbers[start:stop], lines[start:stop].to_pylist(), strict=True):
                    self._read_count(number, line)
            elif start < stop:
                self.sections[-1].append(self._read_entries(numbers[start:stop], lines[start:stop]))
            if stop < len(lines):
                self._read_heading(numbers[stop], lines[stop].as_py())
            if self.ended:
                return
            start = stop + 1

    def finish(self) -> tuple[list[str], list[_Entries]]:
        found = {order: sum(len(part.costs) for part in parts) for order, parts in enumerate(self.sections, 1)}
        for order, count in self.announced.items():
            # People filter a model's lines and leave its header, so a count alone proves nothing.
            if found.get(order, 0) < count and not (self.ended and order in found):
                raise InputError(
                    f"{self.path}: the file is cut short: its header announces {count} {order}-grams "
                    f"and it has {found.get(order, 0)}"
                )
        if not found.get(1):
            raise InputError(f"{self.path}: the model has no 1-grams")
        tables = [_Entries(*map(np.concatenate, zip(*parts, strict=True))) for parts in self.sections if parts]
        if END not in tables[0].tokens:
            raise InputError(f"{self.path}: </s> is not among the 1-grams, so no sentence could end")
        return list(self.token_of)[FIRST_WORD:], tables

    def _read_count(self, number: int, line: str) -> None:
        if not (match := _COUNT.fullmatch(line)):
            raise InputError(f"{self.path}:{number}: expected 'ngram N=COUNT' or '\\1-grams:', found {line[:60]!r}")
        self.announced[int(match[1])] = int(match[2])
        if sum(self.announced.values()) > MAX_NGRAMS:
            raise InputError(f"{self.path}:{number}: more than {MAX_NGRAMS:,} n-grams; prune the model first")

    def _read_heading(self, number: int, line: str) -> None:
        order = len(self.sections) + 1
        if line.lower() == "\\end\\":
            self.ended = True
        elif not (match := _HEADING.fullmatch(line)) or int(match[1]) != order:
            raise InputError(f"{self.path}:{number}: expected '\\{order}-grams:' or '\\end\\', found {line[:60]!r}")
        elif order > MAX_ORDER:
            raise InputError(f"{self.path}:{number}: n-grams may have at most {MAX_ORDER} words")
        else:
            self.sections.append([])

    def _read_entries(self, numbers: Ints, lines: pa.Array) -> _Entries:
        order = len(self.sections)

        def require(valid: np.ndarray, problem: str) -> None:
            if not valid.all():
                row = int(np.argmin(valid))
                raise InputError(f"{self.path}:{numbers[row]}: {problem}: {lines[row].as_py()[:80]!r}")

        def costs_at(places: Ints, name: str) -> Floats:
            texts = fields.take(places)
            require(np.asarray(pc.match_substring_regex(texts, _NUMBER)), f"the {name} is not a number")
            return np.clip(-math.log(10) * np.asarray(texts.cast(pa.float64())), -IMPOSSIBLE, IMPOSSIBLE)

        # A word may hold other spaces, as French numbers do. They part the fields only of a line that has no plain one.
        is_plain = pc.match_substring_regex(lines, "[ \t]")
        rows = pc.ascii_split_whitespace(pc.if_else(is_plain, lines, pc.replace_substring(lines, "\u00a0", " ")))
        fields, offsets = rows.values, np.asarray(rows.offsets)
        starts, extra = offsets[:-1], np.diff(offsets) - order - 1
        require((extra == 0) | (extra == 1), f"expected a log probability, {order} word(s) and perhaps a back-off")
        costs = costs_at(starts, "log probability")
        require(costs > -1e-3, "a log probability cannot be positive")
        backoffs = extra * costs_at(starts + extra * (order + 1), "back-off weight")

        words = fields.take((starts[:, None] + np.arange(1, order + 1)).ravel()).dictionary_encode()
        tokens = np.fromiter(self._tokens(words.dictionary.to_pylist()), dtype=np.int32)
        tokens = tokens[np.asarray(words.indices)].reshape(-1, order)
        require((tokens >= 0).all(axis=1), "a word of this n-gram is not among the 1-grams")
        return _Entries(numbers, tokens, costs.astype(np.float32), backoffs.astype(np.float32))

    def _tokens(self, words: list[str]) -> Iterator[int]:
        for word in words:
            name = word.lower() if word.lower() in MARKERS else word
            if len(self.sections) == 1:
                self.token_of.setdefault(name, len(self.token_of))
            yield self.token_of.get(name, -1)


def _assemble(path: Path, words: list[str], tables: list[_Entries]) -> NgramModel:
    builder = TrieBuilder(len(words))
    nodes = [table.tokens[:, 0] + 1 for table in tables]
    # The beginnings of longer n-grams get nodes too, since some pruners leave them out.
    for column in range(1, tables[-1].tokens.shape[1]):
        longer = [index for index, table in enumerate(tables) if table.tokens.shape[1] > column]
        added = builder.add_order(
            np.concatenate([nodes[index] for index in longer]),
            np.concatenate([tables[index].tokens[:, column] for index in longer]),
        )
        nodes[longer[0] :] = np.split(added, np.cumsum([len(nodes[index]) for index in longer[:-1]], dtype=int))
    model = builder.finish(words)

    model.costs[model.levels[0]] = IMPOSSIBLE
    listed = np.zeros(len(model.costs), dtype=bool)
    for table, places in zip(tables, nodes, strict=True):
        model.costs[places], model.backoffs[places], listed[places] = table.costs, table.backoffs, True
        clashes = np.flatnonzero((model.costs[places] != table.costs) | (model.backoffs[places] != table.backoffs))
        if len(clashes):
            first, *_, last = table.line_numbers[places == places[clashes[0]]]
            raise InputError(f"{path}:{last}: this n-gram is also on line {first}, with other numbers")
    model.backoffs[model.levels[-1]] = 0
    for level in model.levels[1:]:
        if not listed[level].all():
            backed_off = model.backoffs[model.parents[level]] + model.lower_order_costs(level)
            model.costs[level] = np.where(listed[level], model.costs[level], backed_off)
    return model


def write_arpa(model: NgramModel, path: Path) -> None:
    """Write a model, gzipped if the name ends in `.gz`. The same model always gives the same bytes."""
    with gzip.GzipFile(path, "wb", compresslevel=4, mtime=0) if path.suffix == ".gz" else path.open("wb") as file:
        for text in _arpa_text(model):
            file.write(text.encode())


def _arpa_text(model: NgramModel) -> Iterator[str]:
    def log10(costs: Floats) -> pa.Array:
        return pa.array(np.round(costs.astype(np.float64) / -math.log(10), 6) + 0.0).cast(pa.string())

    names = pa.array([*MARKERS, *model.words], pa.string())
    yield "\\data\\\n" + "".join(f"ngram {order}={size}\n" for order, size in enumerate(model.sizes, 1))
    for order, level in enumerate(model.levels, 1):
        yield f"\n\\{order}-grams:\n"
        for start in range(level.start, level.stop, _BATCH_LINES):
            nodes = prefixes = np.arange(start, min(start + _BATCH_LINES, level.stop))
            words: list[pa.Array] = []
            for _ in range(order):
                words.insert(0, names.take(model.tokens[prefixes]))
                prefixes = model.parents[prefixes]
            lines = pc.binary_join_element_wise(
                log10(model.costs[nodes]), pc.binary_join_element_wise(*words, " "), "\t"
            )
            with_backoffs = pc.binary_join_element_wise(lines, log10(model.backoffs[nodes]), "\t")
            yield "\n".join(pc.if_else(model.backoffs[nodes] != 0, with_backoffs, lines).to_pylist()) + "\n"
    yield "\n\\end\\\n"
