"""Kaldi data directories: `wav.scp` and `text`, and optionally `segments` and `utt2spk` or `spk2utt`."""

import re
import shlex
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from senone.corpus.audio import probe
from senone.corpus.layouts.commands import understand
from senone.corpus.layouts.reader import Reading, clean_name, find_file, locate, parse_channel, parse_end, parse_seconds
from senone.corpus.records import Utterance
from senone.errors import InputError
from senone.problems import Problems
from senone.stores import without_credentials
from senone.text import normalise, read_lines
from senone.urls import Url, as_path


class _Line(NamedTuple):
    value: str
    origin: str


def read_kaldi(folder: Path, reading: Reading) -> list[Utterance]:
    """The utterances of one data directory, whose files may be in any order."""
    problems = reading.problems
    before = len(problems)
    scp = _read_keyed(folder / "wav.scp", problems)
    texts = _read_keyed(folder / "text", problems) if reading.needs_text else {}
    if not (scp and (texts or not reading.needs_text)) and len(problems) > before:
        return []
    folders = [folder, *folder.parents[:2], Path.cwd()]  # Kaldi's paths start at the recipe, above data/train.
    sources = {key: read_source(line.value, line.origin, folders, reading) for key, line in scp.items()}
    listing = "segments" if (folder / "segments").is_file() else "wav.scp"
    if listing == "segments":
        sources = _segments(folder / "segments", sources, problems)
        if not sources:
            return []
    speakers = _speakers(folder, problems)
    utterances = []
    for key in sources | texts:
        source = sources.get(key) or Utterance("", folder / f"(no line in {listing})", origin=texts[key].origin)
        if not reading.needs_text:
            utterances.append(replace(source, id=key, speaker=speakers.get(key)))
            continue
        if key not in texts:  # Without a reference it cannot be scored either.
            problems.warn(source.origin, f"{key} has no line in `text` and is left out", "Add its transcript.")
            continue
        if speakers and key not in speakers:
            problems.warn(texts[key].origin, f"{key} has no speaker", "Add it to `utt2spk`.")
        words = normalise(texts[key].value)
        origin = source.origin if words else texts[key].origin
        utterances.append(replace(source, id=key, words=words, speaker=speakers.get(key), origin=origin))
    return utterances


def read_source(value: str, origin: str, folders: list[Path], reading: Reading) -> Utterance:
    """The audio that a `wav.scp` entry means: a file, or a command that ends in "|"."""
    if not value.endswith("|"):
        name = value[1:-1] if value[:1] in ("'", '"') and value[0] == value[-1] else value
        return Utterance("", locate(name or "(no audio given)", folders), origin=origin)
    command = value[:-1].strip()
    if conversion := understand(command):
        audio = locate(conversion.file, folders)
        if not reading.settings.allow_commands or _is_readable(audio):
            if conversion.sample_rate:
                reading.rates[audio] = conversion.sample_rate
            start, end, channel = conversion.start, conversion.end, conversion.channel
            return Utterance("", audio, start=start, end=end, channel=channel, origin=origin)
    if not reading.settings.allow_commands:
        remedy = "Name the audio file itself or, if you trust this corpus, add --allow-commands"
        remedy += " (in training, --set corpus.allow_commands=true)."
        shown = without_credentials(command)[:200]
        reading.problems.refuse(origin, f"the command `{shown}` is not run without your permission", remedy)
        return Utterance("", folders[0] / "(a command that is not run)", origin=origin)
    return _command_source(command, origin, folders)


def _is_readable(path: Path) -> bool:
    try:
        probe(path)
    except InputError:
        return False
    return True


def _command_source(command: str, origin: str, folders: list[Path]) -> Utterance:
    """The last file that the command names stands for the recording, so that a change to it is noticed."""
    names = [quoted or other or bare for quoted, other, bare in re.findall(r"'(.*?)'|\"(.*?)\"|([^\s|<]+)", command)]
    for name in reversed(names):
        for folder in folders:
            if not isinstance(folder, Url) and (audio := find_file(name, [folder])):
                return Utterance("", audio, origin=origin, command=f"cd {shlex.quote(str(folder))} && {command}")
    return Utterance("", as_path(origin.rpartition(":")[0]), origin=origin, command=command)


def cut(source: Utterance, start: float, end: float | None, channel: int | None, origin: str) -> Utterance:
    """A segment of a source that may itself be a segment of its file."""
    return replace(
        source,
        start=round(source.start + start, 7),
        end=source.end if end is None else round(source.start + end, 7),
        channel=channel if source.channel is None else source.channel,
        origin=origin,
    )


def _segments(path: Path, recordings: dict[str, Utterance], problems: Problems) -> dict[str, Utterance]:
    segments = {}
    for key, line in _read_keyed(path, problems).items():
        fields = line.value.split()
        try:
            if len(fields) not in (3, 4):
                raise ValueError(f"the line has {len(fields) + 1} fields")
            start, end, channel = parse_seconds(fields[1]), parse_end(fields[2]), parse_channel("".join(fields[3:]))
        except ValueError as error:
            problems.refuse(line.origin, str(error), "Write `UTTERANCE RECORDING START END`, in seconds.")
            start, end, channel = 0.0, None, None
        name = clean_name("".join(fields[:1]))
        source = recordings.get(name) or Utterance("", path.parent / f"(no line for {name} in wav.scp)")
        segments[key] = cut(source, start, end, channel, line.origin)
    return segments


def _speakers(folder: Path, problems: Problems) -> dict[str, str]:
    if (folder / "utt2spk").is_file():
        lines = _read_keyed(folder / "utt2spk", problems)
        return {key: clean_name(line.value) for key, line in lines.items() if line.value}
    if (folder / "spk2utt").is_file():
        lines = _read_keyed(folder / "spk2utt", problems)
        return {clean_name(key): speaker for speaker, line in lines.items() for key in line.value.split()}
    return {}


def _read_keyed(path: Path, problems: Problems) -> dict[str, _Line]:
    lines: dict[str, _Line] = {}
    with problems.reading(path):
        for number, text in read_lines(path):
            key, *rest = text.split(None, 1) or ["#"]
            if key == "#":
                continue
            line = _Line("".join(rest).strip(), f"{path}:{number}")
            first = lines.setdefault(clean_name(key), line)
            if first.value != line.value:
                problems.refuse(line.origin, f"the id {key} is also on {first.origin}", "Give each line its own id.")
        if not lines and path.name in ("wav.scp", "text", "segments"):
            problems.refuse(path, "the file is empty", "Write it again.")
    return lines
