"""Finds the utterances that cannot be used, from headers and transcripts or from the samples themselves."""

from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from senone.arrays import Floats
from senone.corpus.audio import MAX_SECONDS, AudioInfo, probe
from senone.corpus.long_recordings import LONGEST_UNCUT_SECONDS
from senone.corpus.records import Seconds, Utterance
from senone.errors import InputError
from senone.text import is_marker
from senone.urls import each_file

MIN_SECONDS = 0.05
MAX_OVERSHOOT = 0.5  # Seconds by which a segment may run past its recording, as in Kaldi.
MAX_WORDS = 200_000  # In one transcript.
# About twice the fastest speech, so that only a wrong transcript or a cut recording exceeds them.
MAX_WORDS_A_SECOND = 20
MAX_LETTERS_A_SECOND = 45


class Fault(NamedTuple):
    """Something wrong with one utterance."""

    message: str
    remedy: str
    usable: bool = False


Survey = Callable[[list[Path]], dict[Path, AudioInfo | str]]  # Reads many headers at once. It may leave some out.


def read_header(path: Path, command: str | None = None) -> AudioInfo | str:
    """A recording's header, or the reason why it cannot be read."""
    try:
        return probe(path, command)
    except InputError as error:
        return str(error)


def read_headers(paths: list[Path]) -> dict[Path, AudioInfo | str]:
    return dict(zip(paths, each_file(read_header, paths), strict=True))


class Headers(dict[tuple[Path, str | None], AudioInfo | str]):
    """Each recording's header, read once, or the reason why it cannot be read."""

    def __missing__(self, key: tuple[Path, str | None]) -> AudioInfo | str:
        self[key] = read_header(*key)
        return self[key]

    def of(self, utterance: Utterance) -> AudioInfo | str:
        return self[utterance.audio, utterance.command]

    def duration(self, utterance: Utterance) -> Seconds:
        """How much audio the utterance really has: 0 if it cannot be read."""
        info = self.of(utterance)
        if isinstance(info, str) or utterance.start < 0 or not 0 <= (utterance.channel or 0) < info.channels:
            return 0.0
        # In whole samples, so that a segment is exactly as long as the same audio in a file, and is sharded alike.
        last = info.frames if utterance.end is None else min(round(utterance.end * info.sample_rate), info.frames)
        seconds = (last - round(utterance.start * info.sample_rate)) / info.sample_rate
        return seconds if 0 < seconds <= MAX_SECONDS else 0.0


def find_faults(utterance: Utterance, headers: Headers, max_seconds: Seconds) -> list[Fault]:
    """What is wrong with an utterance, as far as its header and transcript tell."""
    duration = headers.duration(utterance)
    faults = [_audio_fault(utterance, headers.of(utterance), duration), _length_fault(duration, max_seconds)]
    return [fault for fault in (*faults, _text_fault(utterance.words, duration)) if fault]


def find_sample_fault(samples: Floats) -> Fault | None:
    """What is wrong with decoded audio."""
    if samples.max() - samples.min() < 1e-6:
        return Fault("the audio is digital silence", "Check the recording and its channel, or remove the utterance.")
    return None


def _audio_fault(utterance: Utterance, info: AudioInfo | str, duration: Seconds) -> Fault | None:
    if isinstance(info, str):
        return Fault(info, "Correct the path or replace the file.")
    if not info.frames:
        return Fault(f"{utterance.audio} holds no samples", "Replace the file or remove the utterance.")
    if not 0 <= (utterance.channel or 0) < info.channels:
        message = f"there is no channel {utterance.channel}: {utterance.audio} has {info.channels}"
        return Fault(message, "Count channels from 0.")
    end = info.seconds if utterance.end is None else utterance.end
    if not 0 <= utterance.start < min(end, info.seconds):
        message = f"the segment from {utterance.start:g} to {end:g} s is not in a recording of {info.seconds:g} s"
        return Fault(message, "Correct its times, which are in seconds.")
    if not duration:
        return Fault(f"the audio is over the limit of {MAX_SECONDS // 3600} hours", "Cut it into segments.")
    if (overshoot := end - info.seconds) > 1e-3:
        message = f"the segment ends {overshoot:.3f} s after its recording"
        return Fault(message, "Correct its end, or give -1 for the end of the recording.", overshoot <= MAX_OVERSHOOT)
    return None


def _length_fault(duration: Seconds, max_seconds: Seconds) -> Fault | None:
    if 0 < duration < MIN_SECONDS:
        return Fault(f"the audio lasts only {1000 * duration:.0f} ms", "Replace it or remove the utterance.")
    if max_seconds < duration <= LONGEST_UNCUT_SECONDS:
        message = f"the audio lasts {duration:.0f} s, over the limit of {max_seconds:g} s"
        return Fault(message, "Cut it into segments, or raise corpus.max_seconds.")
    return None


def _text_fault(words: tuple[str, ...], duration: Seconds) -> Fault | None:
    if not words:
        return Fault("the transcript is empty", "Write what is said, or [NOISE] if nothing is.")
    if len(words) > MAX_WORDS:
        return Fault(f"the transcript is over the limit of {MAX_WORDS:,} words", "Cut the utterance into segments.")
    room = duration + 0.25
    too_many_letters = sum(map(len, words)) > MAX_LETTERS_A_SECOND * room and (
        sum(len(word) for word in words if not is_marker(word)) > MAX_LETTERS_A_SECOND * room
    )
    if duration >= MIN_SECONDS and (len(words) > MAX_WORDS_A_SECOND * room or too_many_letters):
        message = f"the transcript's {len(words)} words are more than {duration:.2f} s of audio can hold"
        return Fault(message, "Check that transcript and recording belong together.")
    return None
