"""Files of `id word word ...` lines."""

from collections.abc import Mapping, Sequence
from pathlib import Path

from senone.errors import InputError
from senone.text import read_lines


def write_transcripts(path: Path, transcripts: Mapping[str, Sequence[str]]) -> None:
    """One line for each utterance, in the order given. An utterance with no words is its id alone."""
    for id_ in transcripts:
        if id_.split() != [id_]:
            raise InputError(f"{path}: the utterance id {id_!r} cannot be written, because a space would end it")
    text = "".join(" ".join((id_, *words)) + "\n" for id_, words in transcripts.items())
    Path(path).write_text(text, encoding="utf-8", newline="\n")


def read_transcripts(path: Path) -> dict[str, tuple[str, ...]]:
    """The words of each utterance, as they are written."""
    transcripts: dict[str, tuple[str, ...]] = {}
    first_lines: dict[str, int] = {}
    for number, line in read_lines(path):
        if fields := line.split():
            id_, *words = fields
            if first_lines.setdefault(id_, number) != number:
                raise InputError(f"{path}:{number}: the utterance id {id_!r} is also on line {first_lines[id_]}")
            transcripts[id_] = tuple(words)
    return transcripts
