"""Files of `id word word ...` lines."""

import re
import unicodedata
from collections.abc import Mapping, Sequence
from pathlib import Path

from senone.errors import InputError
from senone.text import is_marker, read_lines

_TRN_LINE = re.compile(r"(.*)\(\s*([^()\s]++)[^()]*+\)\s*")  # Sphinx writes a score after the id.
_TABLE_HEADER = re.compile(r'(?i)"?id"?[\t,;](.*[\t,;])?"?text"?([\t,;].*)?')


def spoken(words: Sequence[str]) -> tuple[str, ...]:
    """What is scored: markers such as [NOISE] are not speech, and no system says them."""
    return tuple(word for word in words if not is_marker(word))


def write_transcripts(path: Path, transcripts: Mapping[str, Sequence[str]]) -> None:
    """One line for each utterance, in the order given. An utterance with no words is its id alone."""
    for id_ in transcripts:
        if id_.split() != [id_]:
            raise InputError(f"{path}: the utterance id {id_!r} cannot be written, because a space would end it")
    text = "".join(" ".join((id_, *words)) + "\n" for id_, words in transcripts.items())
    path.write_text(text, encoding="utf-8", newline="\n")


def read_transcripts(path: Path) -> dict[str, tuple[str, ...]]:
    """The words of each utterance, as they are written. A `.trn` file has sclite's `word word ... (id)` lines."""
    transcripts: dict[str, tuple[str, ...]] = {}
    first_lines: dict[str, int] = {}
    is_trn = path.suffix.lower() == ".trn"
    for number, line in read_lines(path):
        fields = line.replace("\ufeff", "").split()  # Files joined end to end keep their byte-order marks.
        if not fields:
            continue
        if not transcripts and _TABLE_HEADER.fullmatch(line[:1000].strip()):
            raise InputError(f"{path}:{number}: this is a table with a header; give lines of 'id word word ...'")
        if is_trn:
            if not (match := _TRN_LINE.fullmatch(line)):
                raise InputError(f"{path}:{number}: a line of a .trn file must end with its id in parentheses")
            fields = [match[2], *match[1].split()]
            if "{" in fields and "/" in fields:
                raise InputError(f"{path}:{number}: alternatives such as {{ a / b }} cannot be scored. Use sclite.")
        id_ = unicodedata.normalize("NFC", fields[0])
        if first_lines.setdefault(id_, number) != number:
            raise InputError(f"{path}:{number}: the utterance id {id_!r} is also on line {first_lines[id_]}")
        transcripts[id_] = tuple(fields[1:])
    return transcripts
