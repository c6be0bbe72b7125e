"""A long recording with one long transcript to utterances that can be trained on."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import groupby
from typing import Literal, NamedTuple

from senone.alignment.aligner import Aligned, Aligner
from senone.alignment.stretch import EXTRA
from senone.corpus.records import Seconds, Utterance
from senone.errors import InputError
from senone.features.recordings import read_recording
from senone.transcription.records import Span

MISMATCHES_FILE, MISMATCH_COLUMNS = "mismatches.tsv", ("id", "start", "end", "mismatch", "words")
MAX_SECONDS = 15.0
_MIN_RECOGNISED = 0.5
_MIN_SECONDS = 0.5
_MAX_PAUSE_SECONDS = 2.0  # Within an utterance.
_MARGIN_SECONDS = 0.25  # Of silence at each end.
_MIN_CONFIDENCE = 0.25  # An utterance's mean. Below it, the words fit no better than any others.


class Mismatch(NamedTuple):
    kind: Literal["not in the audio", "not in the transcript"]
    start: Seconds
    end: Seconds
    text: str


def cut_recording(aligner: Aligner, utterance: Utterance, workers: int = 1) -> list[Utterance]:
    """Align a recording and cut it. InputError if it cannot be read or aligned."""
    (aligned,) = aligner.align_speaker([utterance], [read_recording(utterance, aligner.extractor)], workers)
    if isinstance(aligned, InputError):
        raise aligned
    return cut_utterances(utterance, aligned)


def cut_utterances(utterance: Utterance, aligned: Aligned, recognised: bool = False) -> list[Utterance]:
    """Stretches of up to MAX_SECONDS in which audio and transcript agree. An utterance that is not long stays whole.

    A weak model fits any words anywhere. With `recognised`, half of a stretch's words must also have been heard there.
    """
    if not aligned.long:
        return [replace(utterance, end=utterance.start + aligned.seconds) if recognised else utterance]
    words, pieces = aligned.words, []
    for first, end in (piece for run in _agreeing_runs(aligned) for piece in _split(words, *run)):
        own, heard = words[first:end], aligned.recognised.intersection(aligned.indices[first:end])
        if recognised and len(heard) < _MIN_RECOGNISED * len(own):
            continue
        before = (words[first - 1].end + own[0].start) / 2 if first else 0
        after = (own[-1].end + words[end].start) / 2 if end < len(words) else aligned.seconds
        start, stop = max(own[0].start - _MARGIN_SECONDS, before), min(own[-1].end + _MARGIN_SECONDS, after)
        if stop - start >= _MIN_SECONDS and sum(word.confidence for word in own) >= _MIN_CONFIDENCE * len(own):
            pieces.append(piece_of(utterance, start, stop, tuple(word.text for word in own)))
    return pieces


def piece_of(utterance: Utterance, start: Seconds, end: Seconds, words: tuple[str, ...]) -> Utterance:
    """The times count from the utterance's start."""
    start, end = round(utterance.start + start, 3), round(utterance.start + end, 3)
    return replace(
        utterance, id=f"{utterance.id}-{round(1000 * start):08d}", words=words, start=start, end=end, phones=()
    )


def mismatch_rows(utterance: Utterance, aligned: Aligned) -> list[list[str]]:
    """Under MISMATCH_COLUMNS, on the recording's clock."""
    return [
        [utterance.id, f"{utterance.start + start:.2f}", f"{utterance.start + end:.2f}", kind, text]
        for kind, start, end, text in find_mismatches(utterance, aligned)
    ]


def find_mismatches(utterance: Utterance, aligned: Aligned) -> list[Mismatch]:
    """Where audio and transcript disagree, in order of time."""
    pairs = list(zip(aligned.indices, aligned.words, strict=True))
    found = []
    for extra, run in groupby(pairs, lambda pair: pair[0] == EXTRA):
        if extra:
            spans = [span for _, span in run]
            found.append(Mismatch("not in the transcript", spans[0].start, spans[-1].end, ""))
    ends, unspoken, time = {index: span.end for index, span in pairs}, set(aligned.unspoken), 0.0
    for missing, indices in groupby(sorted(unspoken.union(ends) - {EXTRA}), unspoken.__contains__):
        if missing:
            found.append(Mismatch("not in the audio", time, time, " ".join(utterance.words[i] for i in indices)))
        else:
            time = ends[max(indices)]
    return sorted(found, key=lambda each: each.start)


def _agreeing_runs(aligned: Aligned) -> Iterator[tuple[int, int]]:
    """The first and end places, in `aligned.words`, of the runs without a mismatch or a long pause."""
    words, indices, unspoken, first = aligned.words, aligned.indices, set(aligned.unspoken), 0
    for place in range(1, len(words) + 1):
        if (
            place == len(words)
            or EXTRA in indices[place - 1 : place + 1]
            or indices[place] - 1 in unspoken
            or words[place].start - words[place - 1].end > _MAX_PAUSE_SECONDS
        ):
            if indices[first] != EXTRA:
                yield first, place
            first = place


def _split(words: Sequence[Span], first: int, end: int) -> Iterator[tuple[int, int]]:
    """Cut a run at the longest pause within reach, again and again."""
    longest = MAX_SECONDS - 2 * _MARGIN_SECONDS
    while end - first > 1 and words[end - 1].end - words[first].start > longest:
        start, places = words[first].start, [first + 1]
        while places[-1] + 1 < end and words[places[-1]].end - start <= longest:
            places.append(places[-1] + 1)
        roomy = [p for p in places if min(words[p - 1].end - start, words[end - 1].end - words[p].start) > longest / 5]
        cut = max(reversed(roomy or places), key=lambda place: words[place].start - words[place - 1].end)
        yield first, cut
        first = cut
    yield first, end
