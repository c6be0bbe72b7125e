"""The glossary of integer ids.

base      An index into a model's phone names. 0 is silence and 1 the garbage phone.
phone     A base in a position within its word: `base * POSITIONS + position`.
step      Which state of a phone's left-to-right HMM, from 0.
senone    A tied HMM state: a leaf of the tree, and a column of the acoustic scores.
word      An index into a word table. 0 is no word.
state     A state of a search graph. Each has one phone, step and senone.
"""

from collections.abc import Iterable

from senone.errors import InputError

SILENCE_NAME, GARBAGE_NAME = "SIL", "SPN"
SILENCE, GARBAGE = 0, 1

# A word starts at a phone whose position is at most FIRST. Silence stands ALONE.
ALONE, FIRST, INNER, LAST = range(4)
POSITIONS = 4

MAX_PHONES = 1000  # Clustering them takes time that grows with the cube of this.


def phone_names(used: Iterable[str]) -> tuple[str, ...]:
    """The table of bases for a lexicon that uses these phones."""
    names = sorted(set(used) - {SILENCE_NAME, GARBAGE_NAME})
    if len(names) > MAX_PHONES:
        raise InputError(
            f"There are {len(names)} phones, over the limit of {MAX_PHONES}. "
            "A script with a sign for each word or syllable needs a lexicon.txt that gives their sounds."
        )
    return (SILENCE_NAME, GARBAGE_NAME, *names)
