"""A folder in any layout to checked train, dev and test utterances."""

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from operator import attrgetter
from pathlib import Path

from senone.corpus.audio import AudioInfo
from senone.corpus.checks import Fault, Headers, Survey, find_faults, read_headers
from senone.corpus.layouts.discover import find_root, read_layout
from senone.corpus.layouts.reader import NOT_DATA, Reading, Splits
from senone.corpus.long_recordings import find_long
from senone.corpus.names import name_utterances
from senone.corpus.records import SPLITS, Seconds, Unit, Utterance
from senone.corpus.resources import find_resources
from senone.corpus.settings import CorpusSettings
from senone.corpus.splits import hold_out
from senone.errors import InputError
from senone.files import list_ahead
from senone.problems import Problem, Problems, ProblemsError
from senone.urls import Url, listing_once

MAX_DEFAULT_RATE = 16000  # Speech has little to add above 8 kHz.
ROUNDING = 0.01  # Seconds: manifests often give a file's length to two places.
NARROW_SHARE = 0.1  # Of the training audio, that may be recorded at a lower rate than the one trained at.


@dataclass(frozen=True)
class Corpus:
    """Everything that a run needs to know about its data."""

    splits: dict[str, tuple[Utterance, ...]]  # train, dev and test, each sorted by id.
    durations: dict[str, tuple[Seconds, ...]]  # Parallel to `splits`; 0 where the audio cannot be read.
    sample_rate: int
    lexicon: Path | None
    lm: Path | None
    lm_text: Path | None
    grammar: Path | None
    speaker_dependent: bool  # Voices in dev or test are, or may be, also in train.
    problems: tuple[Problem, ...]
    # The ids of the training recordings that must be cut. Until they are, a dev or test set that is missing is empty.
    long: frozenset[str] = frozenset()
    unit: Unit = "word"  # What the utterances' `words` are.


def load_corpus(path: Path, settings: CorpusSettings, survey: Survey = read_headers) -> Corpus:
    """Read a corpus, looking only at the headers of its audio. One ProblemsError holds all that is fatal.

    `survey` is given the recordings that lie in a store.
    """
    corpus = inspect_corpus(path, settings, survey)
    if any(problem.fatal for problem in corpus.problems):
        raise ProblemsError(corpus.problems)
    return corpus


@listing_once()
def inspect_corpus(path: Path, settings: CorpusSettings, survey: Survey = read_headers) -> Corpus:
    """As `load_corpus`, but returns whatever could be read, with the fatal problems among the rest."""
    path = path.expanduser().resolve()
    reading, headers = Reading(settings), Headers()
    problems = reading.problems
    list_ahead(path, (*NOT_DATA, "artifacts"))
    root = find_root(path)
    given = name_utterances(read_layout(root, reading), problems)
    remote = {each.audio for own in given.values() for each in own if isinstance(each.audio, Url) and not each.command}
    if remote:
        headers |= {(audio, None): info for audio, info in survey(sorted(remote)).items()}
    splits = {split: _screen(given.get(split, []), split, headers, reading) for split in SPLITS}
    train = splits["train"]
    long = frozenset(train[index].id for index in find_long(list(map(headers.duration, train)), settings.max_seconds))
    missing = {} if long else _missing(splits, settings)
    if len(splits["train"]) <= len(missing):
        _refuse_too_small(path, given, len(splits["train"]), len(missing) + 1, problems)
    elif missing:
        splits |= hold_out(splits["train"], missing)
    _warn_of_shared_audio(splits, problems)
    sample_rate = settings.sample_rate or _choose_rate(splits["train"], headers, reading)
    _warn_of_narrow_audio(splits, sample_rate, headers, problems)
    resources = find_resources([path, root], problems)
    return Corpus(
        splits={split: tuple(splits[split]) for split in SPLITS},
        durations={split: tuple(map(headers.duration, splits[split])) for split in SPLITS},
        sample_rate=sample_rate,
        lexicon=resources["lexicon"],
        lm=resources["lm"],
        lm_text=resources["lm_text"],
        grammar=resources["grammar"],
        speaker_dependent=_is_speaker_dependent(splits, derived=set(missing)),
        problems=tuple(problems),
        long=long,
    )


def with_pieces(corpus: Corpus, pieces: Sequence[Utterance]) -> Corpus:
    """The corpus with these segments in place of its long recordings."""
    rows = [
        row
        for row in zip(corpus.splits["train"], corpus.durations["train"], strict=True)
        if row[0].id not in corpus.long
    ]
    rows = sorted([*rows, *((each, (each.end or 0) - each.start) for each in pieces)], key=lambda row: row[0].id)
    splits = corpus.splits | {"train": tuple(each for each, _ in rows)}
    durations = corpus.durations | {"train": tuple(seconds for _, seconds in rows)}
    return replace(corpus, splits=splits, durations=durations, long=frozenset())


def with_all_splits(corpus: Corpus, settings: CorpusSettings) -> Corpus:
    """After `with_pieces`, hold out the splits that the corpus lacks."""
    splits: Splits = {split: list(each) for split, each in corpus.splits.items()}
    if not (missing := _missing(splits, settings)):
        return corpus
    if len(splits["train"]) <= len(missing):
        raise InputError(f"Only {len(splits['train'])} utterances remain once the long recordings are cut. Add some.")
    seconds = {each.id: length for each, length in zip(splits["train"], corpus.durations["train"], strict=True)}
    derived = hold_out(splits["train"], missing)
    return replace(
        corpus,
        splits=corpus.splits | {split: tuple(each) for split, each in derived.items()},
        durations=corpus.durations | {split: tuple(seconds[u.id] for u in each) for split, each in derived.items()},
        speaker_dependent=_is_speaker_dependent(splits | derived, derived=set(missing)),
    )


def _missing(splits: Splits, settings: CorpusSettings) -> dict[str, float]:
    """The share of train that each missing split should take."""
    shares = {"dev": settings.dev_share, "test": settings.test_share}
    return {split: share for split, share in shares.items() if not splits[split]}


def report_fault(utterance: Utterance, split: str, fault: Fault, problems: Problems) -> None:
    """List a fault together with what becomes of its utterance."""
    fate = "is kept" if fault.usable else "is left out of training" if split == "train" else f"still counts in {split}"
    problems.warn(utterance.origin, f"{utterance.id} {fate}: {fault.message}", fault.remedy)


def _screen(utterances: list[Utterance], split: str, headers: Headers, reading: Reading) -> list[Utterance]:
    kept = []
    refused = {f"{each.file}:{each.line}" for each in reading.problems if each.fatal}
    for utterance in utterances:
        if utterance.origin in refused:
            continue
        faults = find_faults(utterance, headers, reading.settings.max_seconds if split == "train" else math.inf)
        for fault in faults:
            report_fault(utterance, split, fault, reading.problems)
        if split != "train" or all(fault.usable for fault in faults):
            kept.append(_plainest(utterance, headers.of(utterance)))
    return kept


def _plainest(utterance: Utterance, info: AudioInfo | str) -> Utterance:
    """One form for all the ways to say "the whole file", so that the layout changes no result."""
    if isinstance(info, str):
        return utterance
    if utterance.channel == 0 and info.channels == 1:
        utterance = replace(utterance, channel=None)
    if utterance.end is not None and not utterance.start and utterance.end > info.seconds - ROUNDING:
        utterance = replace(utterance, end=None)
    return utterance


def _refuse_too_small(path: Path, given: Splits, usable: int, needed: int, problems: Problems) -> None:
    if problems.any_fatal:
        return
    if not given.get("train"):
        remedy = "Give a manifest, a Kaldi data directory, or audio files with a .txt beside each."
        problems.refuse(path, "there are no training utterances", remedy)
    else:
        remedy = f"The first problem: {problems[0]}" if problems else "Add recordings."
        message = f"training needs at least {needed} usable utterances, and has {usable} of {len(given['train'])}"
        problems.refuse(path, message, remedy)


def _choose_rate(train: list[Utterance], headers: Headers, reading: Reading) -> int:
    seconds_at: dict[int, Seconds] = {}
    for utterance in train:
        if isinstance(info := headers.of(utterance), AudioInfo):
            rate = min(info.sample_rate, reading.rates.get(utterance.audio, MAX_DEFAULT_RATE), MAX_DEFAULT_RATE)
            seconds_at[rate] = seconds_at.get(rate, 0) + headers.duration(utterance)
    allowance = NARROW_SHARE * sum(seconds_at.values())
    for rate in sorted(seconds_at):
        allowance -= seconds_at[rate]
        if allowance < 0:
            return rate
    return MAX_DEFAULT_RATE


def _warn_of_narrow_audio(splits: Splits, sample_rate: int, headers: Headers, problems: Problems) -> None:
    for split, utterances in splits.items():
        rates = [
            info.sample_rate if isinstance(info, AudioInfo) else sample_rate for info in map(headers.of, utterances)
        ]
        if narrow := Counter(rate for rate in rates if rate < sample_rate):
            lowest = min(narrow)
            message = f"{narrow.total()} {split} utterances, such as this, are sampled below {sample_rate} Hz"
            remedy = f"They lack the high band; to train without it, set corpus.sample_rate={lowest}."
            problems.warn(utterances[rates.index(lowest)].origin, message, remedy)


def _warn_of_shared_audio(splits: Splits, problems: Problems) -> None:
    stretch = attrgetter("audio", "start", "channel", "command")
    for utterances in splits.values():
        first: dict[object, Utterance] = {}
        if shared := [
            each for each in utterances if first.setdefault((stretch(each), each.end), each).words != each.words
        ]:
            message = f"{len(shared)} utterances, such as {shared[0].id}, have the audio of another but not its words"
            problems.warn(shared[0].origin, message, "If they are segments, give `start` and `end` in seconds.")
    trained = set(map(stretch, splits["train"]))
    for split in ("dev", "test"):
        if leaked := [each for each in splits[split] if stretch(each) in trained]:
            message = f"{len(leaked)} {split} utterances, such as {leaked[0].id}, are also in train"
            problems.warn(leaked[0].origin, message, "Remove them from one of the two, or the score will flatter.")


def _is_speaker_dependent(splits: Splits, derived: set[str]) -> bool:
    trained = {each.speaker or each.audio for each in splits["train"]}
    return any(
        (each.speaker or each.audio) in trained or (each.speaker is None and split in derived)
        for split in ("dev", "test")
        for each in splits[split]
    )
