"""The utterances that a command's arguments stand for."""

import os
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from senone.corpus.audio import AUDIO_SUFFIXES
from senone.corpus.layouts.reader import NOT_DATA, Reading, clean_name
from senone.corpus.names import name_utterances
from senone.corpus.problems import Problems
from senone.corpus.records import Utterance
from senone.corpus.settings import CorpusSettings

_MANIFESTS = (".tsv", ".csv", ".jsonl", ".json", ".ndjson", ".gz")
_UNDECODABLE = (".m4a", ".mp4", ".webm", ".aac", ".wma")  # Listed too, so that the user is told why they fail.


def find_recordings(paths: Sequence[Path], problems: Problems, allow_commands: bool = False) -> list[Utterance]:
    """Files, the audio at any depth of folders, and the rows of manifests and Kaldi data directories, in order.

    A file is named as in a corpus: where two share a name, with as many of their folders as tell them apart.
    """
    found: list[Utterance] = []
    for path in paths:
        if path.suffix.lower() in _MANIFESTS or os.path.isfile(path / "wav.scp"):  # noqa: PTH113 (it never raises)
            found += read_corpus(path, problems, allow_commands)
        elif os.path.isdir(path):  # noqa: PTH112
            files = list(_audio_within(path, problems))
            if not files:
                problems.refuse(path, "there is no audio in this folder", f"Give {' '.join(AUDIO_SUFFIXES)} files.")
            found += [Utterance("", file.absolute()) for file in files]
        else:
            found.append(Utterance("", Path(os.path.abspath(path))))  # noqa: PTH100 (a link keeps its own name)
    found = list(dict.fromkeys(found))

    named = name_utterances({"": [each for each in found if not each.id]}, Problems())[""]
    names = {each.audio: each.id for each in named}
    return _distinct(
        [each if each.id else replace(each, id=names.get(each.audio) or clean_name(each.audio.stem)) for each in found]
    )


def read_corpus(path: Path, problems: Problems, allow_commands: bool = False) -> list[Utterance]:
    """Every utterance of a corpus in any layout, whatever its split, sorted by id."""
    from senone.corpus.layouts.discover import find_root, read_layout

    reading = Reading(CorpusSettings(allow_commands=allow_commands))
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


def _audio_within(root: Path, problems: Problems) -> Iterator[Path]:
    def refuse(error: OSError) -> None:
        problems.refuse(error.filename, f"cannot be read: {error.strerror}", "Check its permissions.")

    seen = set()
    for folder, subfolders, names in os.walk(os.path.abspath(root), onerror=refuse, followlinks=True):  # noqa: PTH100
        if (real := Path(folder).resolve()) in seen:  # Links can form a loop.
            subfolders.clear()
            continue
        seen.add(real)
        subfolders[:] = sorted(name for name in subfolders if not name.startswith(NOT_DATA))
        for name in sorted(names):
            if name.lower().endswith(AUDIO_SUFFIXES + _UNDECODABLE) and not name.startswith("."):
                yield Path(folder, name)
