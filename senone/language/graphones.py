"""Shares out each word's phones among its letters, by expectation maximisation over a whole lexicon."""

from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

import numba
import numpy as np

from senone.arrays import Floats, Ints, offsets_of

MAX_LETTERS = 40  # The probability of a longer word could underflow.
ITERATIONS = 6

_MAX_PHONES_A_LETTER = 5
_TABLE_SIZE = 4_194_301  # A prime. Graphones are hashed into it; only scripts with thousands of letters collide.


class _Entries(NamedTuple):
    letter_offsets: Ints  # (entries + 1,)
    letters: Ints  # (letters,) ids from 0
    phone_offsets: Ints  # (entries + 1,)
    phones: Ints  # (phones,) ids from 1
    letter_count: int
    phone_base: int  # One more than the highest phone id.
    widest: int  # The most phones that one letter can take.


def align_graphones(spellings: Sequence[str], pronunciations: Sequence[Sequence[str]]) -> list[list[int]]:
    """For each entry, how many phones each letter takes; nothing if its phones are too many, as an acronym's are."""
    letter_ids: dict[str, int] = {}
    phone_ids: dict[str, int] = {}
    letters = [letter_ids.setdefault(letter, len(letter_ids)) for spelling in spellings for letter in spelling]
    phones = [phone_ids.setdefault(phone, len(phone_ids) + 1) for each in pronunciations for phone in each]
    letter_offsets = offsets_of([len(spelling) for spelling in spellings])
    phone_offsets = offsets_of([len(each) for each in pronunciations])
    # Two phones suit an alphabet, as for X; a script of syllables needs more.
    density = np.quantile(np.diff(phone_offsets) / np.diff(letter_offsets), 0.97)
    widest = int(np.clip(np.ceil(density), 2, _MAX_PHONES_A_LETTER))
    base = len(phone_ids) + 1
    entries = _Entries(
        letter_offsets, np.array(letters), phone_offsets, np.array(phones), len(letter_ids), base, widest
    )

    size = min(len(letter_ids) * base**widest, _TABLE_SIZE)
    cells = (MAX_LETTERS + 1, MAX_LETTERS * widest + 1)
    slots, forward, backward = np.zeros((*cells, widest + 1), np.int64), np.zeros(cells), np.zeros(cells)
    probabilities, widths = np.ones(size), np.full(len(letters), -1)
    for iteration in range(ITERATIONS + 1):
        counts = np.zeros(size)
        _sweep(entries, probabilities, iteration == ITERATIONS, counts, widths, slots, forward, backward)
        probabilities = counts / max(counts.sum(), 1.0)
    flat, bounds = widths.tolist(), letter_offsets.tolist()
    return [flat[first:last] if flat[first] >= 0 else [] for first, last in pairwise(bounds)]


@numba.njit(cache=True, nogil=True)
def _sweep(
    entries: _Entries,
    probabilities: Floats,  # (graphones,)
    best_only: bool,
    counts: Floats,  # (graphones,) out: expected uses, unless `best_only`
    widths: Ints,  # (letters,) out: the best alignment, if `best_only`
    slots: Ints,  # (letter, first phone, width) scratch: each graphone's index
    forward: Floats,  # (letters done, phones done) scratch
    backward: Floats,  # likewise
) -> None:
    for entry in range(len(entries.letter_offsets) - 1):
        first_letter, first_phone = entries.letter_offsets[entry], entries.phone_offsets[entry]
        letters = entries.letter_offsets[entry + 1] - first_letter
        phones = entries.phone_offsets[entry + 1] - first_phone
        if letters > MAX_LETTERS or phones > letters * entries.widest:
            continue
        for i in range(letters + 1):
            for j in range(phones + 1):
                forward[i, j] = backward[i, j] = 0.0
        forward[0, 0] = backward[letters, phones] = 1.0
        for i in range(letters - 1, -1, -1):
            for j in range(min(phones, i * entries.widest) + 1):
                chunk = 0
                for width in range(min(entries.widest, phones - j) + 1):
                    if width:
                        chunk = chunk * entries.phone_base + entries.phones[first_phone + j + width - 1]
                    slot = (chunk * entries.letter_count + entries.letters[first_letter + i]) % _TABLE_SIZE
                    slots[i, j, width] = slot
                    path = probabilities[slot] * backward[i + 1, j + width]
                    backward[i, j] = max(backward[i, j], path) if best_only else backward[i, j] + path
        if backward[0, 0] == 0.0:
            continue
        if best_only:
            j = 0
            for i in range(letters):
                width = 0
                while probabilities[slots[i, j, width]] * backward[i + 1, j + width] < backward[i, j]:
                    width += 1
                widths[first_letter + i] = width
                j += width
            continue
        for i in range(letters):
            for j in range(min(phones, i * entries.widest) + 1):
                for width in range(min(entries.widest, phones - j) + 1):
                    reach = forward[i, j] * probabilities[slots[i, j, width]]
                    forward[i + 1, j + width] += reach
                    counts[slots[i, j, width]] += reach * backward[i + 1, j + width] / backward[0, 0]
