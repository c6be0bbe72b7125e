"""What recognition and alignment return. Times count from the start of the utterance."""

from typing import NamedTuple

from senone.corpus.records import Seconds


class Span(NamedTuple):
    """A word or a phone in time. What a model does not know is NaN."""

    text: str
    start: Seconds
    end: Seconds
    confidence: float  # From 0 to 1.

    @classmethod
    def of_frames(cls, text: str, first: int, end: int, confidence: float, frame_seconds: Seconds) -> "Span":
        return cls(text, round(first * frame_seconds, 4), round(end * frame_seconds, 4), round(confidence, 4))


class Alternative(NamedTuple):
    text: str
    cost: float  # The negative natural log of how likely it is, relative to the first alternative.


class Transcript(NamedTuple):
    words: tuple[Span, ...]  # In order, and never overlapping.
    seconds: Seconds  # The length of the audio.
    alternatives: tuple[Alternative, ...] = ()  # The likeliest whole sentences, if they were asked for.

    @property
    def text(self) -> str:
        return " ".join(word.text for word in self.words)
