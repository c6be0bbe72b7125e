"""Which hits to believe, and the actual term-weighted value (ATWV) of those beliefs, as NIST defines it."""

from bisect import bisect_left
from collections.abc import Mapping, Sequence
from itertools import pairwise
from typing import NamedTuple

from senone.corpus.records import Seconds
from senone.errors import InputError
from senone.keywords.index import MAX_GAP_SECONDS, Hit
from senone.transcription.records import Span

BETA = 999.9  # What a false alarm's probability costs, against a miss's.
TOLERANCE_SECONDS = 0.5  # How far outside an occurrence the middle of a hit may lie.

Term = tuple[str, ...]


class Value(NamedTuple):
    atwv: float
    terms: int  # Those that occur in the reference. The others do not count.
    occurrences: int
    correct: int
    false_alarms: int


def threshold_for(hits: Sequence[Hit], seconds: Seconds) -> float:
    """The score from which a hit raises the expected value, given how often its term seems to occur.

    This is the keyword-specific rule of Miller et al. (2007). The rule is for hours of audio: in a few minutes it would
    refuse a common word however clear, so it never asks for more than near certainty.
    """
    expected = sum(hit.score for hit in hits)
    return min(BETA * expected / (seconds + (BETA - 1) * expected), 0.99) if expected else 1.0


class Reference:
    """The true words of each recording, in order of time."""

    def __init__(self, words: Mapping[str, Sequence[Span]]) -> None:
        self.words = words
        self._places: dict[str, list[tuple[str, int]]] = {}
        for id_, spans in words.items():
            for place, span in enumerate(spans):
                self._places.setdefault(span.text, []).append((id_, place))

    def occurrences(self, term: Term) -> list[Hit]:
        found = []
        for id_, place in self._places.get(term[0], ()):
            spans = self.words[id_][place : place + len(term)]
            if tuple(span.text for span in spans) == term and all(
                after.start - before.end <= MAX_GAP_SECONDS + 1e-6 for before, after in pairwise(spans)
            ):
                found.append(Hit(id_, spans[0].start, spans[-1].end, 1.0))
        return found


def term_weighted_value(detected: Mapping[Term, Sequence[Hit]], reference: Reference, seconds: Seconds) -> Value:
    """One minus the mean, over terms, of the miss rate plus BETA times the false alarms a second."""
    values, occurrences, correct, false_alarms = [], 0, 0, 0
    for term, hits in detected.items():
        if true := reference.occurrences(term):
            right = _count_matches(hits, true)
            values.append(right / len(true) - BETA * (len(hits) - right) / max(seconds - len(true), 1))
            occurrences += len(true)
            correct += right
            false_alarms += len(hits) - right
    if not values:
        raise InputError("None of the terms occurs in the reference, so there is no ATWV.")
    return Value(sum(values) / len(values), len(values), occurrences, correct, false_alarms)


def _count_matches(hits: Sequence[Hit], true: Sequence[Hit]) -> int:
    """The most pairs of a hit and an occurrence: each occurrence, by its end, takes the first free hit in reach."""
    middles = sorted((hit.id, (hit.start + hit.end) / 2) for hit in hits)
    taken: set[int] = set()
    for id_, start, end, _ in sorted(true, key=lambda each: each.end):
        place = bisect_left(middles, (id_, start - TOLERANCE_SECONDS))
        while place in taken:
            place += 1
        if place < len(middles) and middles[place] <= (id_, end + TOLERANCE_SECONDS):
            taken.add(place)
    return len(taken)
