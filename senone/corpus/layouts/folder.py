"""Folders of audio whose transcripts lie beside each file or, as in LibriSpeech, in lists of `NAME WORDS` lines."""

import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Iterator
from itertools import islice
from pathlib import Path

from senone.corpus.audio import AUDIO_SUFFIXES
from senone.corpus.layouts.reader import NOT_DATA, Reading, clean_name
from senone.corpus.layouts.textgrid import read_textgrid
from senone.corpus.layouts.timit import read_timit
from senone.corpus.records import Utterance
from senone.corpus.resources import is_resource
from senone.errors import InputError
from senone.files import WORKSPACE_MARKER, walk
from senone.problems import Problems
from senone.text import normalise, read_lines

# Best first. Those that cannot be decoded are paired too, so that the user is told why.
_WORKSPACE_FOLDERS = ("artifacts", "models", "current", "previous")
_AUDIO = (*AUDIO_SUFFIXES, ".m4a", ".mp4", ".webm", ".aac", ".wma", ".raw")
_TRANSCRIPTS = (".textgrid", ".lab", ".txt", ".wrd", ".phn")
_NOT_SPEAKERS = frozenset({"audio", "clips", "data", "flac", "mp3", "recordings", "sounds", "wav", "wavs"})
_NOT_TRANSCRIPT = re.compile(r"(?i)readme|licen[cs]e|copying|credits|changes|speakers|chapters|books")
_TIMED_LABEL = re.compile(r"\s*\d+\s+\d{5,}\s+(\S+)(\s+[-\d.]+)?\s*")  # HTK counts in units of 100 ns.
_LISTED = re.compile(r"\s*([^\s:|]+)\s*[:|]?(.*)")

_Files = dict[str, Path]  # The files that share a name, by their suffix in lower case.


def read_folder(root: Path, reading: Reading) -> list[Utterance]:
    """Every transcribed recording at any depth. A recording's folder names its speaker."""
    problems = reading.problems
    groups = dict(_walk(root, problems))
    audio = {key: files[kind] for key, files in groups.items() if (kind := next((s for s in _AUDIO if s in files), ""))}
    speakers = _folder_speakers(root, {path.parent for path in audio.values()})
    by_name = defaultdict(list)
    for key, path in audio.items():
        by_name[key.rpartition("/")[2]].append(path)
    named = {name: paths[0] for name, paths in by_name.items() if len(paths) == 1} | audio
    named = {name.lower(): path for name, path in named.items()} | named
    utterances: list[Utterance] = []
    described: set[Path] = set()
    for key, files in groups.items():
        transcript = next((files[suffix] for suffix in _TRANSCRIPTS if suffix in files), None)
        if transcript is None:
            continue
        with problems.reading(transcript):
            if key in audio:
                described.add(audio[key])
                utterances += _read_beside(audio[key], transcript, files, speakers[audio[key].parent])
                if ".phn" in files and not utterances[-1].phones:
                    problems.warn(files[".phn"], "it holds no phones of speech", "Fill or remove it.")
            elif _is_list(transcript, key, named):
                utterances += _read_list(transcript, key, named, speakers)
            elif not _NOT_TRANSCRIPT.match(transcript.name):
                problems.warn(transcript, "there is no audio of this name, so it is left out", "Add the recording.")
    described.update(utterance.audio for utterance in utterances)
    if audio and not described:
        remedy = "Put a .txt, .lab or .TextGrid of the same name beside each, or write a manifest."
        problems.refuse(root, f"none of its {len(audio)} recordings has a transcript", remedy)
    else:
        for path in sorted(set(audio.values()) - described):
            problems.warn(path, "there is no transcript of this name, so it is left out", "Put a .txt beside it.")
    return utterances


def _walk(root: Path, problems: Problems) -> Iterator[tuple[str, _Files]]:
    """Files grouped under their path from `root`, composed and without a suffix."""

    def refuse(error: OSError) -> None:
        problems.refuse(error.filename, f"cannot be read: {error.strerror}", "Check its permissions.")

    for here, subfolders, names in walk(root, refuse, follow_links=True):
        # A workspace holds hypotheses, which would pass for transcripts.
        ours = _WORKSPACE_FOLDERS if WORKSPACE_MARKER in names else ()
        subfolders[:] = sorted(name for name in subfolders if not name.startswith(NOT_DATA) and name not in ours)
        prefix = "".join(f"{part}/" for part in here.relative_to(root).parts)
        groups: dict[str, _Files] = defaultdict(dict)
        for name in sorted(names):
            stem, _, suffix = name.rpartition(".")
            suffix = f".{suffix.lower()}"
            if stem and name[0] != "." and suffix in _AUDIO + _TRANSCRIPTS and (prefix or not is_resource(name)):
                groups[_key(prefix + stem.removesuffix(".normalized"))].setdefault(suffix, here / name)
        yield from groups.items()


def _key(name: str) -> str:
    """A name without its audio suffix, so that `a.wav`, `a.txt` and `a.wav.txt` meet."""
    stem, _, suffix = name.rpartition(".")
    return unicodedata.normalize("NFC", stem if stem and f".{suffix.lower()}" in _AUDIO else name)


def _folder_speakers(root: Path, folders: set[Path]) -> dict[Path, str | None]:
    """The innermost folder's name, or all of them where it recurs, as in `ana/session1` and `ben/session1`."""
    parts = {
        folder: tuple(part for part in folder.relative_to(root).parts if part.lower() not in _NOT_SPEAKERS)
        for folder in folders
    }
    uses = Counter(each[-1:] for each in set(parts.values()))
    return {
        folder: clean_name("-".join(each if uses[each[-1:]] > 1 else each[-1:])) or None
        for folder, each in parts.items()
    }


def _read_beside(audio: Path, transcript: Path, files: _Files, speaker: str | None) -> list[Utterance]:
    if ".phn" in files or ".wrd" in files:
        return [read_timit(audio, files)]
    if ".textgrid" in files:
        return read_textgrid(transcript, audio, speaker)
    lines = [line for _, line in read_lines(transcript) if line.strip()]
    timed = [match[1] for line in lines if (match := _TIMED_LABEL.fullmatch(line))]
    if ".lab" in files and len(timed) == len(lines):
        lines = [label for label in timed if label not in ("sil", "sp")]
    return [Utterance("", audio, normalise(" ".join(lines)), speaker, origin=f"{transcript}:1")]


def _listed(path: Path, key: str, named: dict[str, Path]) -> Iterator[tuple[int, str, Path | None, str]]:
    """Line number, name, audio and text of each line of a list."""
    folder = key[: key.rfind("/") + 1]
    for number, line in read_lines(path):
        if (match := _LISTED.match(line)) and match[1][0] not in "#;":
            name = _key(match[1])
            spellings = (folder + name, name, (folder + name).lower(), name.lower())
            yield number, name, next((named[each] for each in spellings if each in named), None), match[2]


def _is_list(path: Path, key: str, named: dict[str, Path]) -> bool:
    if path.suffix.lower() != ".txt" or key.endswith(".trans"):
        return key.endswith(".trans")
    try:
        found = [bool(audio and text.strip()) for _, _, audio, text in islice(_listed(path, key, named), 20)]
    except InputError:
        if _NOT_TRANSCRIPT.match(path.name):
            return False
        raise
    return sum(found) >= max(2, len(found) / 2)


def _read_list(path: Path, key: str, named: dict[str, Path], speakers: dict[Path, str | None]) -> list[Utterance]:
    utterances = []
    for number, name, audio, text in _listed(path, key, named):
        # LibriSpeech keeps SPEAKER-CHAPTER.trans.txt in a folder for the chapter.
        speaker = clean_name(path.name.rpartition("-")[0]) if key.endswith(".trans") else None
        speaker = speaker or (speakers[audio.parent] if audio else None)
        audio = audio or path.parent / f"{name}.(any audio suffix)"
        utterances.append(Utterance("", audio, normalise(text), speaker, origin=f"{path}:{number}"))
    return utterances
