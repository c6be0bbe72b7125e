"""lhotse manifests in JSON or JSON Lines: supervisions with their recordings, or cuts."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from senone.corpus.layouts.json_lines import Record, as_text, read_records
from senone.corpus.layouts.kaldi import cut, read_source
from senone.corpus.layouts.reader import Reading, clean_name, parse_seconds
from senone.corpus.records import Utterance
from senone.problems import Problems
from senone.text import normalise


def lhotse_kind(path: Path) -> str | None:
    """Which of "recordings", "supervisions" and "cuts" the first record shows the file to hold."""
    _, record = next(read_records(path, Problems()), (0, {}))
    if "supervisions" in record or "tracks" in record:
        return "cuts"
    if "sources" in record and "sampling_rate" in record:
        return "recordings"
    return "supervisions" if "recording_id" in record and not _names_its_audio(record) else None


def _names_its_audio(record: Record) -> bool:
    return any(word in key.lower() for key in record for word in ("audio", "path", "wav", "file"))


def read_lhotse(path: Path, reading: Reading) -> list[Utterance]:
    """One utterance for each supervision. Those of a supervisions file need a recordings file, named alike."""
    recordings: dict[str, Record] = {}
    if lhotse_kind(path) == "supervisions":
        companion = path.with_name(path.name.replace("supervision", "recording"))
        if companion == path or not companion.is_file():
            remedy = "Name the two files alike, one with `supervisions` and one with `recordings`."
            reading.problems.refuse(path, "these supervisions have no recordings manifest beside them", remedy)
            return []
        with reading.problems.reading(companion):
            recordings = {as_text(each.get("id")): each for _, each in read_records(companion, reading.problems)}
    folders = [*path.parents[:3], Path.cwd()]
    utterances: list[Utterance] = []
    for number, record in read_records(path, reading.problems):
        origin = f"{path}:{number}"
        try:
            utterances.extend(_utterances(record, recordings, origin, folders, reading))
        except (KeyError, TypeError, ValueError, AttributeError) as error:
            message = f"the record has no {error}" if isinstance(error, KeyError) else str(error)
            reading.problems.refuse(origin, message, "Give plain supervisions or cuts of audio files.")
    return utterances


def _utterances(
    record: Record, recordings: dict[str, Record], origin: str, folders: list[Path], reading: Reading
) -> Iterator[Utterance]:
    if "tracks" in record:
        raise ValueError("mixed cuts are not supported")
    is_cut = "supervisions" in record
    offset = parse_seconds(as_text(record["start"])) if is_cut else 0.0
    for supervision in record["supervisions"] if is_cut else [record]:
        name = as_text(supervision["recording_id"])
        recording = record["recording"] if is_cut else recordings.get(name)
        if recording is None:
            source, channel = Utterance("", folders[0] / f"(no recording {name} in the manifest)"), None
        else:
            entry, channel = _source_entry(recording, supervision.get("channel", 0))
            source = read_source(entry, origin, folders, reading)
        start = offset + parse_seconds(as_text(supervision["start"]))
        yield replace(
            cut(source, start, start + parse_seconds(as_text(supervision["duration"])), channel, origin),
            id=clean_name(as_text(supervision["id"])),
            words=normalise(as_text(supervision.get("text"))),
            speaker=clean_name(as_text(supervision.get("speaker"))) or None,
        )


def _source_entry(recording: Record, channels: int | list[int]) -> tuple[str, int | None]:
    """The source that holds the channels, as a line of `wav.scp` would give it, and the channel within it."""
    if any(transform["name"] != "Resample" for transform in recording.get("transforms") or []):
        raise ValueError("the recording is perturbed")
    first, *others = as_text(channels).split() or ["0"]
    for source in recording["sources"]:
        if first in (held := as_text(source["channels"]).split()):
            kind, entry = as_text(source["type"]).lower(), as_text(source["source"])
            if kind not in ("file", "command"):
                raise ValueError(f"its recording's source is of type {kind!r}, which is not read")
            channel = None if others or len(held) == 1 else held.index(first)
            return entry.rstrip("|") + "|" if kind == "command" else entry, channel
    raise ValueError(f"the recording has no channel {first}")
