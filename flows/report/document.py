"""What a report is made of. Every string here is plain text, which each rendering escapes in its own way."""

from collections.abc import Sequence
from dataclasses import dataclass
from xml.etree.ElementTree import Element

from senone.scoring.alignment import Pair


@dataclass(frozen=True)
class Paragraph:
    text: str
    caution: bool = False


@dataclass(frozen=True)
class Table:
    title: str
    columns: Sequence[str]
    rows: Sequence[Sequence[str]]
    numbers: range = range(0)  # The columns that hold figures.
    folded: bool = False  # A page shows only its title until asked.
    key: str | None = None  # Also published alone, as a table artifact with this key.


@dataclass(frozen=True)
class Figure:
    caption: str
    svg: Element


@dataclass(frozen=True)
class Figures:
    """Side by side where there is room."""

    figures: Sequence[Figure]


@dataclass(frozen=True)
class Excerpt:
    """One utterance, to read and to hear."""

    id: str
    note: str
    words: str | Sequence[Pair]  # A transcript, or its alignment with a hypothesis.
    mp3: bytes | None


Block = Paragraph | Table | Figure | Figures | Excerpt


@dataclass(frozen=True)
class Section:
    key: str  # Of its artifact, and its anchor in the page.
    title: str
    blocks: Sequence[Block]
