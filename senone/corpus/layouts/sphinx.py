"""SphinxTrain databases: `etc/NAME_train.fileids`, `etc/NAME_train.transcription`, and audio under `wav/`."""

import re
from collections import defaultdict, deque
from pathlib import Path

from senone.corpus.audio import AUDIO_SUFFIXES
from senone.corpus.layouts.reader import Reading, Splits, clean_name, find_file, split_within
from senone.corpus.records import Utterance
from senone.problems import Problems
from senone.text import normalise, read_lines

_VARIANT = re.compile(r"(?<=\S)\(\d+\)")
_STRETCH = re.compile(r"\s(\d{1,9})\s+(-1|\d{1,9})(?:\s+(\S+))?$")  # After a path: first frame, last frame, id.
_FRAMES_A_SECOND = 100


def read_sphinx(root: Path, reading: Reading) -> Splits:
    """Transcripts meet their files by the name in brackets that ends each line. A file's folder is its speaker."""
    splits: Splits = {}
    for fileids in sorted(root.glob("etc/[!.]*.fileids")):
        split = split_within(fileids.stem.rpartition("_")[2]) or split_within(fileids.stem) or "train"
        with reading.problems.reading(fileids):
            splits.setdefault(split, []).extend(_read_split(root, fileids, reading.problems))
    return splits


def _read_split(root: Path, fileids: Path, problems: Problems) -> list[Utterance]:
    transcripts = _read_transcription(fileids.with_suffix(".transcription"), problems)
    if not transcripts:
        return []
    utterances = []
    for number, line in read_lines(fileids):
        if not (name := line.strip().replace("\\", "/")) or name.startswith("# "):
            continue
        id_, start, end = "", 0.0, None
        if stretch := _STRETCH.search(name):
            first, last, id_ = stretch.groups("")
            name, start = name[: stretch.start()].rstrip(), int(first) / _FRAMES_A_SECOND
            end = None if last == "-1" else (int(last) + 1) / _FRAMES_A_SECOND
        folder, _, stem = name.rpartition("/")
        if not (waiting := transcripts.get(_key(id_ or stem))):
            fault = f"{id_ or name} has no transcript and is left out"
            problems.warn(f"{fileids}:{number}", fault, "Add its transcript.")
            continue
        origin, words = waiting.popleft()
        speaker = clean_name(folder.rpartition("/")[2]) or None
        audio = _find_audio(root / "wav", name)
        utterances.append(Utterance(clean_name(id_), audio, words, speaker, start, end, origin=origin))
    for name, left in transcripts.items():
        utterances += [Utterance(name, root / f"(no line in {fileids.name})", words, origin=at) for at, words in left]
    return utterances


def _read_transcription(path: Path, problems: Problems) -> dict[str, deque[tuple[str, tuple[str, ...]]]]:
    """Origin and words under each name. Files of one name in different folders take their turns."""
    transcripts: dict[str, deque[tuple[str, tuple[str, ...]]]] = defaultdict(deque)
    with problems.reading(path):
        for number, line in read_lines(path):
            text, bracket, name = line.strip().rpartition("(")
            if bracket and name.endswith(")"):
                transcripts[_key(name[:-1])].append((f"{path}:{number}", normalise(_VARIANT.sub("", text))))
            elif line.strip() and not line.startswith("# "):
                problems.refuse(f"{path}:{number}", "the line does not end in a file's name", "Write `WORDS (NAME)`.")
    return transcripts


def _key(name: str) -> str:
    return clean_name(name.rpartition("/")[2]).lower()


def _find_audio(folder: Path, name: str) -> Path:
    for suffix in (*AUDIO_SUFFIXES, *map(str.upper, AUDIO_SUFFIXES), ".nist", ".raw", ""):
        if path := find_file(name + suffix, [folder]):
            return path
    return folder / f"{name}.wav"
