"""Live audio: a pipe or a microphone, as blocks of samples."""

import io
import queue
import wave
from collections.abc import Iterator
from itertools import count

import numpy as np

from senone.arrays import Floats
from senone.corpus.audio import resampled
from senone.errors import InputError
from senone.features.recordings import check_sample_rate, mono_samples

_MAX_READ_BYTES = 1 << 16
_BLOCK_SECONDS = 0.05
_OTHER_FORMATS = (b"fLaC", b"OggS", b"ID3", b"NIST", b"FORM", b".snd", b"RF64")
_REMEDY = "Send 16-bit PCM, raw or as WAV, for example with `sox INPUT -t wav -b 16 -c 1 -`."


def read_pipe(stream: io.BufferedReader, sample_rate: int, raw_rate: int | None = None) -> Iterator[Floats]:
    """Blocks at `sample_rate`, as soon as they arrive, from 16-bit WAV or from raw little-endian mono at `raw_rate`."""
    rate, channels, head = raw_rate or sample_rate, 1, stream.peek(4)
    if head.startswith(_OTHER_FORMATS):
        raise InputError(f"The stream is in a format that cannot be read live. {_REMEDY}")
    if head.startswith(b"RIFF"):
        try:
            # Only the header is read here: a program that writes to a pipe cannot know the length that it gives.
            with wave.open(stream, "rb") as header:
                rate, channels, width = header.getframerate(), header.getnchannels(), header.getsampwidth()
        except (wave.Error, EOFError, RuntimeError) as error:
            raise InputError(f"The stream's WAV header cannot be read ({error}). {_REMEDY}") from None
        if width != 2:
            raise InputError(f"The stream has {8 * width}-bit samples. {_REMEDY}")
    check_sample_rate(rate)
    return resampled(_pcm_blocks(stream, channels), rate, sample_rate)


def _pcm_blocks(stream: io.BufferedReader, channels: int) -> Iterator[Floats]:
    waiting = b""
    while arrived := stream.read1(_MAX_READ_BYTES):
        waiting += arrived
        whole = len(waiting) - len(waiting) % (2 * channels)
        samples, waiting = np.frombuffer(waiting[:whole], "<i2"), waiting[whole:]
        yield mono_samples(samples.reshape(-1, channels))


def read_microphone(sample_rate: int, device: str | None = None) -> Iterator[Floats]:
    """Blocks at `sample_rate` from the default input, or from the one with this number or part of a name."""
    try:
        import sounddevice
    except (ImportError, OSError) as error:
        raise InputError(
            f"The microphone needs `pip install sounddevice` and PortAudio ({error}). Or pipe audio in, "
            "for example: arecord -q -f S16_LE -r 16000 | senone listen MODEL"
        ) from None
    chosen = int(device) if device and device.isdecimal() else device
    arrived: queue.SimpleQueue[Floats] = queue.SimpleQueue()
    try:
        rate = round(sounddevice.query_devices(chosen, "input")["default_samplerate"])
        with sounddevice.InputStream(
            samplerate=rate,
            blocksize=round(rate * _BLOCK_SECONDS),
            device=chosen,
            channels=1,
            dtype="float32",
            callback=lambda block, *_: arrived.put(block[:, 0].copy()),
        ):
            yield from resampled((arrived.get() for _ in count()), rate, sample_rate)
    except (sounddevice.PortAudioError, ValueError) as error:
        raise InputError(f"The microphone cannot be opened: {error}") from None
