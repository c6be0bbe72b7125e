"""Audio, from a file or an array, to raw frames."""

from collections.abc import Iterable, Iterator
from os import PathLike
from typing import NamedTuple

import numpy as np

from senone.arrays import Floats
from senone.corpus.audio import MAX_SAMPLE_RATE, MAX_SECONDS, MIN_SAMPLE_RATE, mix, resampled, stream_audio
from senone.corpus.records import Seconds, Utterance
from senone.errors import InputError
from senone.features.spectral import FeatureExtractor
from senone.urls import as_path

Audio = str | PathLike[str] | Utterance | tuple[np.ndarray, int]  # The last is samples and their rate.

_BLOCK_SECONDS = 300  # Shorter audio is analysed in one go.
_MAX_CHANNELS = 64
_MAX_OVERSHOOT = 16  # Filters push floats a little past 1. Far larger ones are integers in disguise.


class Recording(NamedTuple):
    frames: Floats  # (frames, raw dimension)
    seconds: Seconds


class Framer:
    """Extracts frames from samples that arrive in pieces."""

    def __init__(self, extractor: FeatureExtractor) -> None:
        self.extractor = extractor
        self.waiting: Floats = np.zeros(0, dtype=np.float32)

    def add(self, samples: Floats) -> None:
        self.waiting = np.concatenate([self.waiting, samples], dtype=np.float32)

    def take(self) -> Floats:
        """(frames, raw dimension) the frames that are complete."""
        frames = self.extractor(self.waiting)
        self.waiting = self.waiting[len(frames) * self.extractor.shift :]
        return frames


def read_recording(audio: Audio, extractor: FeatureExtractor) -> Recording:
    rate = extractor.sample_rate
    if isinstance(audio, np.ndarray):
        raise InputError("Samples need their rate: give the pair (samples, sample_rate).")
    if isinstance(audio, tuple):
        return analyse(resampled(_blocks_of(*audio), audio[1], rate), extractor)
    utterance = audio if isinstance(audio, Utterance) else Utterance("", as_path(audio))
    return analyse(stream_audio(utterance, rate), extractor)


def analyse(blocks: Iterable[Floats], extractor: FeatureExtractor) -> Recording:
    """From blocks of (samples,), of which only a few minutes are in memory at a time."""
    rate, framer, parts, count = extractor.sample_rate, Framer(extractor), [], 0
    for block in blocks:
        if len(framer.waiting) > _BLOCK_SECONDS * rate:
            parts.append(framer.take())
        framer.add(block)
        count += len(block)
    return Recording(np.concatenate([*parts, framer.take()]), count / rate)


def mono_samples(samples: np.ndarray) -> Floats:
    """(samples,) float32 in [-1, 1], from floats or PCM integers, with channels along either axis."""
    samples = np.asarray(samples)
    if samples.dtype in (np.int16, np.int32):
        samples = samples / np.float32(-np.iinfo(samples.dtype).min)
    elif samples.dtype.kind != "f":
        raise InputError(f"Samples must be floats from -1 to 1, int16 or int32, and these are {samples.dtype}.")
    if not np.abs(samples).max(initial=0) <= _MAX_OVERSHOOT:
        raise InputError("Float samples must be finite and run from -1 to 1. Divide 16-bit values by 32768.")
    samples = _time_first(samples).astype(np.float32)
    return (mix(samples) if samples.ndim == 2 and samples.size else samples.ravel()).clip(-1, 1)


def _time_first(samples: np.ndarray) -> np.ndarray:
    if samples.ndim not in (1, 2) or (samples.ndim == 2 and min(samples.shape) > _MAX_CHANNELS):
        raise InputError(f"Samples must have the shape (samples,) or (samples, channels), not {samples.shape}.")
    return samples.T if samples.ndim == 2 and samples.shape[0] <= _MAX_CHANNELS < samples.shape[1] else samples


def _blocks_of(samples: np.ndarray, rate: int) -> Iterator[Floats]:
    check_sample_rate(rate)
    samples, size = _time_first(np.asarray(samples)), int(_BLOCK_SECONDS * rate)
    if len(samples) > MAX_SECONDS * rate:
        raise InputError(f"The samples are over the limit of {MAX_SECONDS // 3600} hours; cut them into parts.")
    return (mono_samples(samples[start : start + size]) for start in range(0, len(samples), size))


def check_sample_rate(rate: int) -> None:
    if not MIN_SAMPLE_RATE <= rate <= MAX_SAMPLE_RATE:
        raise InputError(f"The sample rate of {rate} Hz is outside {MIN_SAMPLE_RATE} to {MAX_SAMPLE_RATE} Hz.")
