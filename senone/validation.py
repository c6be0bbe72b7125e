"""Every check of a corpus at once, the slow ones included."""

from collections import Counter
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path

import numpy as np

from senone.corpus.audio import probe, stream_audio
from senone.corpus.checks import Fault, find_sample_fault
from senone.corpus.load import Corpus, inspect_corpus
from senone.corpus.records import Seconds, Utterance
from senone.corpus.settings import CorpusSettings
from senone.errors import InputError
from senone.hmm.phones import GARBAGE_NAME, SILENCE_NAME
from senone.language.arpa import read_arpa
from senone.language.jsgf import read_grammar
from senone.language.lexicon import Lexicon, build_lexicon, read_entries
from senone.language.pronounce import complete_lexicon
from senone.problems import Problems
from senone.text import is_marker, read_lines
from senone.transcription.batch import default_workers

_MIN_ENTRIES_TO_DOUBT_A_PHONE = 200


def validate_corpus(path: Path, settings: CorpusSettings) -> Corpus:
    """The corpus as far as it can be read, with all its problems, the fatal ones first. Bad input never raises.

    Beyond what `load_corpus` checks, this decodes all audio and reads the lexicon, language model, grammar and text.
    """
    corpus = inspect_corpus(path, settings)
    problems = Problems(corpus.problems)
    _check_samples(corpus, problems)
    _check_words(corpus, _check_lexicon(corpus.lexicon, problems) if corpus.lexicon else None, problems)
    if corpus.lm:
        with problems.reading(corpus.lm):
            _check_coverage(corpus, corpus.lm, read_arpa(corpus.lm).words, problems)
    if corpus.grammar:
        with problems.reading(corpus.grammar):
            _check_coverage(corpus, corpus.grammar, read_grammar(corpus.grammar)[0], problems)
    if corpus.lm_text:
        with problems.reading(corpus.lm_text):
            if not sum(bool(line.strip()) for _, line in read_lines(corpus.lm_text)):
                problems.refuse(corpus.lm_text, "the file is empty", "Fill or remove it.")
    ordered = sorted(problems, key=lambda problem: (not problem.fatal, problem.file, problem.line or 0))
    return replace(corpus, problems=tuple(ordered))


def _check_samples(corpus: Corpus, problems: Problems) -> None:
    with ThreadPoolExecutor(default_workers()) as pool:  # libsndfile releases the GIL.
        for split, utterances in corpus.splits.items():
            for utterance, fault in zip(
                utterances, pool.map(_decode, utterances, corpus.durations[split]), strict=True
            ):
                if fault:
                    problems.warn(utterance.origin, f"{utterance.id} in {split}: {fault.message}", fault.remedy)


def _decode(utterance: Utterance, duration: Seconds) -> Fault | None:
    if not duration:  # Its header has been reported.
        return None
    try:
        rate = probe(utterance.audio, utterance.command).sample_rate
        blocks = [(len(each), each.min(), each.max()) for each in stream_audio(utterance, rate) if len(each)]
    except InputError as error:
        return Fault(str(error), "Replace the file or remove the utterance.")
    seconds = sum(length for length, *_ in blocks) / rate
    if seconds < 0.9 * duration - 0.1:  # An MP3's length may be an estimate.
        return Fault(f"{utterance.audio} breaks off after {seconds:.2f} of {duration:.2f} s", "Copy the file again.")
    return find_sample_fault(np.array([extremes for _, *extremes in blocks]))


def _check_lexicon(path: Path, problems: Problems) -> Lexicon:
    entries = []
    with problems.reading(path):
        entries = list(read_entries(path, problems))
        if not entries:
            problems.refuse(path, "the lexicon is empty", "Fill it, or remove it to have one derived.")
    uses = Counter(phone for _, _, pronunciation in entries for phone in set(pronunciation.phones))
    lonely = {phone for phone, count in uses.items() if count == 1} - {SILENCE_NAME, GARBAGE_NAME}
    if lonely and len(entries) >= _MIN_ENTRIES_TO_DOUBT_A_PHONE:
        for number, word, pronunciation in entries:
            for phone in sorted(lonely.intersection(pronunciation.phones)):
                problems.warn(
                    f"{path}:{number}", f"only {word} has the phone {phone!r}", "Check it for a typing error."
                )
    return build_lexicon(entry[1:] for entry in entries)


def _check_words(corpus: Corpus, given: Lexicon | None, problems: Problems) -> None:
    """List each word that has no pronunciation of its own, at its first use."""
    if given == {}:  # It could not be read, which has been reported.
        return
    counts: Counter[str] = Counter()
    first_use: dict[str, str] = {}
    for utterances in corpus.splits.values():
        for utterance in utterances:
            counts.update(utterance.words)
            for word in utterance.words:
                first_use.setdefault(word, utterance.origin)
    trained = {word for utterance in corpus.splits["train"] for word in utterance.words}
    completed = complete_lexicon(given, counts, trained) if trained else {}
    for word, origin in first_use.items():
        if not trained or is_marker(word) or word in (completed if given is None else given):
            continue
        if word in completed:
            fate = f"is guessed to be {' '.join(completed[word][0].phones)}"
        else:
            fate = "is trained as garbage" if word in trained else "cannot be recognised"
        remedy = "Write it out in words." if any(map(str.isdigit, word)) else "Correct it, or add it to lexicon.txt."
        uses = "once" if counts[word] == 1 else f"{counts[word]} times"
        problems.warn(origin, f"{word}, used {uses}, is not in the lexicon and {fate}", remedy)


def _check_coverage(corpus: Corpus, path: Path, vocabulary: Iterable[str], problems: Problems) -> None:
    known = set(vocabulary)
    for split in ("dev", "test"):
        words = [word for utterance in corpus.splits[split] for word in utterance.words if not is_marker(word)]
        if unknown := [word for word in words if word not in known]:
            message = f"{len(unknown)} of the {len(words)} words of {split}, such as {unknown[0]}, are not in this file"
            problems.warn(path, message, "They cannot be recognised; add them if they should be.")
