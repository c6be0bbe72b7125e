"""The glossary of integer ids.

base      An index into a model's phone names. 0 is silence and 1 the garbage phone.
phone     A base in a position within its word: `base * POSITIONS + position`.
step      Which state of a phone's left-to-right HMM, from 0.
senone    A tied HMM state: a leaf of the tree, and a column of the acoustic scores.
word      An index into a word table. 0 is no word.
state     A state of a search graph. Each has one phone, step and senone.
"""

from collections.abc import Iterable

SILENCE_NAME, GARBAGE_NAME = "SIL", "SPN"
SILENCE, GARBAGE = 0, 1

# A word starts at a phone whose position is at most FIRST. Silence stands ALONE.
ALONE, FIRST, INNER, LAST = range(4)
POSITIONS = 4


def phone_names(used: Iterable[str]) -> tuple[str, ...]:
    """The table of bases for a lexicon that uses these phones."""
    return (SILENCE_NAME, GARBAGE_NAME, *sorted(set(used) - {SILENCE_NAME, GARBAGE_NAME}))
