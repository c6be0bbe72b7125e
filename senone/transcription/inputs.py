"""The utterances that a command's arguments stand for."""

import os
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from senone.corpus.audio import AUDIO_SUFFIXES
from senone.corpus.layouts.reader import NOT_DATA, Reading, clean_name, is_file
from senone.corpus.names import name_utterances
from senone.corpus.records import Utterance
from senone.corpus.settings import CorpusSettings
from senone.files import list_ahead, walk
from senone.problems import Problems
from senone.urls import Url, listing_once

_MANIFESTS = (".tsv", ".csv", ".jsonl", ".json", ".ndjson", ".gz")
_UNDECODABLE = (".m4a", ".mp4", ".webm", ".aac", ".wma")  # Listed too, so that the user is told why they fail.


@listing_once()
def find_recordings(paths: Sequence[Path], problems: Problems, allow_commands: bool = False) -> list[Utterance]:
    """Files, the audio at any depth of folders, and the rows of manifests and Kaldi data directories, in order.

    A file is named as in a corpus: where two share a name, with as many of their folders as tell them apart.
    """
    found: list[Utterance] = []
    for path in paths:
        if path.suffix.lower() in _MANIFESTS or is_file(path / "wav.scp"):
            found += read_corpus(path, problems, allow_commands, needs_text=False)
        elif path.is_dir() if isinstance(path, Url) else os.path.isdir(path):  # noqa: PTH112 (it never raises)
            files = list(audio_within(path, problems))
            if not files:
                problems.refuse(path, "there is no audio in this folder", f"Give {' '.join(AUDIO_SUFFIXES)} files.")
            found += [Utterance("", file) for file in files]
        else:
            found.append(Utterance("", _absolute(path)))
    found = list(dict.fromkeys(found))

    named = name_utterances({"": [each for each in found if not each.id]}, Problems())[""]
    names = {each.audio: each.id for each in named}
    return _distinct(
        [each if each.id else replace(each, id=names.get(each.audio) or clean_name(each.audio.stem)) for each in found]
    )


@listing_once()
def read_corpus(
    path: Path, problems: Problems, allow_commands: bool = False, needs_text: bool = True
) -> list[Utterance]:
    """Every utterance of a corpus in any layout, whatever its split, sorted by id."""
    from senone.corpus.layouts.discover import find_root, read_layout

    reading = Reading(CorpusSettings(allow_commands=allow_commands), needs_text=needs_text)
    list_ahead(path, NOT_DATA)
    splits = name_utterances(read_layout(find_root(path.expanduser().resolve()), reading), reading.problems)
    uses = Counter(each.id for utterances in splits.values() for each in utterances)
    if not uses and not reading.problems.any_fatal:
        reading.problems.refuse(path, "there are no utterances", "Give a manifest, or audio with a .txt beside each.")
    problems.extend(reading.problems)
    utterances = [
        replace(each, id=f"{split}-{each.id}") if uses[each.id] > 1 else each
        for split, members in splits.items()
        for each in members
    ]
    return sorted(_distinct(utterances), key=lambda each: each.id)


def _distinct(utterances: list[Utterance]) -> list[Utterance]:
    """Ids that still clash are numbered. They name files, so letter case does not tell them apart."""
    given, taken, result = {each.id.casefold() for each in utterances}, set(), []
    numbers: Counter[str] = Counter()
    for each in utterances:
        id_ = each.id
        while id_.casefold() in taken or (id_ != each.id and id_.casefold() in given):
            numbers[each.id] += 1
            id_ = f"{each.id}-{numbers[each.id] + 1}"
        taken.add(id_.casefold())
        result.append(replace(each, id=id_))
    return result


def _absolute(path: Path) -> Path:
    return path if isinstance(path, Url) else Path(os.path.abspath(path))  # noqa: PTH100 (a link keeps its own name)


def audio_within(root: Path, problems: Problems) -> Iterator[Path]:
    """Hidden files are passed over: copying programs use them for what is not yet whole."""

    def refuse(error: OSError) -> None:
        problems.refuse(error.filename, f"cannot be read: {error.strerror}", "Check its permissions.")

    list_ahead(root, NOT_DATA)
    for folder, subfolders, names in walk(_absolute(root), refuse, follow_links=True):
        subfolders[:] = sorted(name for name in subfolders if not name.startswith(NOT_DATA))
        for name in sorted(names):
            if name.lower().endswith(AUDIO_SUFFIXES + _UNDECODABLE) and not name.startswith("."):
                yield folder / name
