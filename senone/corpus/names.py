"""Gives every utterance an id of its own."""

from collections import Counter, defaultdict
from dataclasses import replace
from pathlib import Path

from senone.corpus.layouts.reader import Splits, clean_name
from senone.corpus.records import Utterance
from senone.problems import Problems


def name_utterances(splits: Splits, problems: Problems) -> Splits:
    """Name the unnamed after their files, drop exact repeats, refuse ids that clash, and sort each split by id."""
    return {split: _distinct(_named(utterances), problems) for split, utterances in splits.items()}


def _named(utterances: list[Utterance]) -> list[Utterance]:
    """The file's name; where two files share one, with as many of their folders as tell them apart."""
    namesakes = defaultdict(set)
    for utterance in utterances:
        if not utterance.id:
            namesakes[clean_name(utterance.audio.stem)].add(utterance.audio)
    names: dict[Path, str] = {}
    for paths in namesakes.values():
        for depth in range(max(len(path.parts) for path in paths)):
            found = {path: clean_name("-".join([*path.parts[-1 - depth : -1], path.stem])) for path in paths}
            if len(set(found.values())) == len(paths):
                break
        else:
            found = {path: f"{clean_name(path.stem)}-{index}" for index, path in enumerate(sorted(paths), 1)}
        names |= found
    stretches = {(each.audio, each.start, each.end, each.channel) for each in utterances if not each.id}
    uses = Counter(audio for audio, *_ in stretches)
    return [
        each if each.id else replace(each, id=names[each.audio] + (_position(each) if uses[each.audio] > 1 else ""))
        for each in utterances
    ]


def _position(utterance: Utterance) -> str:
    channel = "" if utterance.channel is None else f"-{utterance.channel}"
    end = "end" if utterance.end is None else f"{round(utterance.end * 1000):08d}"
    return f"{channel}-{round(utterance.start * 1000):08d}-{end}"


def _distinct(utterances: list[Utterance], problems: Problems) -> list[Utterance]:
    by_id: dict[str, Utterance] = {}
    for utterance in utterances:
        first = by_id.setdefault(utterance.id, utterance)
        if first is utterance:
            continue
        if replace(utterance, origin=first.origin) == first:
            problems.warn(utterance.origin, f"{utterance.id} repeats {first.origin} and counts once", "Remove it.")
        elif replace(utterance, origin=first.origin, words=first.words) == first:
            message = f"{utterance.id} has another transcript at {first.origin}, which is the one used"
            problems.warn(utterance.origin, message, "Remove the wrong one.")
        else:
            message = f"the id {utterance.id} is also used at {first.origin}"
            problems.refuse(utterance.origin, message, "Give each utterance its own id.")
    return [by_id[key] for key in sorted(by_id)]
