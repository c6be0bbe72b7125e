"""Training text as numbers."""

from array import array
from collections import defaultdict
from collections.abc import Iterable, Sequence
from itertools import count
from typing import NamedTuple

import numpy as np

from senone.arrays import Ints, offsets_of, ranges_of
from senone.errors import InputError
from senone.rnnlm.model import BOUNDARY, FIRST_ROW, RARE


class Text(NamedTuple):
    words: tuple[str, ...]  # The commonest first.
    rows: Ints  # (words and sentences,) int32: each sentence, and BOUNDARY after it
    offsets: Ints  # (sentences + 1,)

    @classmethod
    def of(cls, sentences: Iterable[Sequence[str]]) -> "Text":
        number_of: dict[str, int] = defaultdict(count(FIRST_ROW).__next__)
        numbers = array("i")
        for sentence in filter(None, sentences):
            numbers.extend([*map(number_of.__getitem__, sentence), BOUNDARY])
        if not numbers:
            raise InputError("cannot train a language model: the text has no words")
        seen, text = list(number_of), np.asarray(numbers)
        order = np.argsort(-np.bincount(text)[FIRST_ROW:], kind="stable")
        rows = np.concatenate([[BOUNDARY, RARE], FIRST_ROW + np.argsort(order)]).astype(np.int32)[text]
        offsets = offsets_of(np.diff(np.flatnonzero(rows == BOUNDARY), prepend=-1))
        return cls(tuple(seen[index] for index in order), rows, offsets)

    def with_common_words(self, most: int) -> "Text":
        """Words that occur once always become RARE, so that the model learns where to expect a new word."""
        kept = min(most, np.count_nonzero(np.bincount(self.rows)[FIRST_ROW:] > 1))
        return Text(self.words[:kept], np.where(self.rows < FIRST_ROW + kept, self.rows, RARE), self.offsets)

    def joined(self, sentences: Ints) -> Ints:
        """These sentences end to end, with BOUNDARY before the first too."""
        starts = self.offsets[sentences]
        return np.append(BOUNDARY, self.rows[ranges_of(starts, self.offsets[sentences + 1] - starts)])
