"""Recordings to mono samples."""

import io
import os
import struct
import subprocess
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

import numpy as np
import soundfile
import soxr

from senone.arrays import Floats
from senone.corpus.mp3 import with_length
from senone.corpus.records import Seconds, Utterance
from senone.errors import InputError
from senone.stores import without_credentials
from senone.urls import Url

AUDIO_SUFFIXES = (".wav", ".flac", ".sph", ".aiff", ".aif", ".au", ".caf", ".ogg", ".oga", ".opus", ".mp3")
MAX_SECONDS = 12 * 3600  # Of one utterance. A recording that is cut into segments may be longer.
MIN_SAMPLE_RATE, MAX_SAMPLE_RATE = 2000, 384_000
COMMAND_TIMEOUT_SECONDS = 600

_BLOCK_SAMPLES = 1 << 22
_UNKNOWN_LENGTH = 2**63 - 1  # What libsndfile says of FLAC that was written to a pipe.
_LAST_PAGE_SECONDS = 10  # More than an Ogg page holds.
_IDLE_CHANNEL_POWER = 0.01  # A channel 20 dB below the loudest holds no speech of its own.


class AudioInfo(NamedTuple):
    """What a recording's header says."""

    sample_rate: int
    frames: int
    channels: int

    @property
    def seconds(self) -> Seconds:
        return self.frames / self.sample_rate


class _Sound(soundfile.SoundFile):
    """soundfile seeks after every read unless told that it cannot. That garbles MP3, and fails on streamed FLAC."""

    def seekable(self) -> bool:
        return False


def probe(path: Path, command: str | None = None) -> AudioInfo:
    """Describe a recording without decoding it. InputError if it is unreadable."""
    if not command and (info := _plain_header(path)) and MIN_SAMPLE_RATE <= info.sample_rate <= MAX_SAMPLE_RATE:
        return info
    with _open(path, command) as sound:
        frames = sound.frames
        if frames == _UNKNOWN_LENGTH:
            frames = sum(map(len, _blocks(sound, MAX_SECONDS * sound.samplerate + 1)))
        return AudioInfo(sound.samplerate, frames, sound.channels)


def read_audio(utterance: Utterance, sample_rate: int) -> Floats:
    """(samples,) float32 in [-1, 1]: the utterance's segment and channel at `sample_rate`. InputError if unreadable."""
    return np.concatenate(list(stream_audio(utterance, sample_rate)))


def stream_audio(utterance: Utterance, sample_rate: int) -> Iterator[Floats]:
    """The samples of `read_audio` in blocks, so that a long recording is never in memory whole."""
    count = 0
    with _open(utterance.audio, utterance.command) as sound:
        if utterance.channel is not None and not 0 <= utterance.channel < sound.channels:
            raise InputError(f"{utterance.audio}: has no channel {utterance.channel} (they count from 0)")
        first = round(utterance.start * sound.samplerate)
        frames = probe(utterance.audio, utterance.command).frames if sound.frames == _UNKNOWN_LENGTH else sound.frames
        last = frames if utterance.end is None else min(round(utterance.end * sound.samplerate), frames)
        if not 0 <= first < last:
            raise InputError(f"{utterance.audio}: holds no samples" + (f" from {utterance.start:g} s" if first else ""))
        if last - first > MAX_SECONDS * sound.samplerate:
            raise InputError(f"{utterance.audio}: is over the limit of {MAX_SECONDS // 3600} hours; cut it into parts")
        _skip_to(sound, first)
        for block in resampled(_mono_blocks(sound, last - first, utterance), sound.samplerate, sample_rate):
            count += len(block)
            yield np.clip(block, -1, 1, out=block)
    if not count:
        raise InputError(f"{utterance.audio}: holds no samples")


def _plain_header(path: Path) -> AudioInfo | None:
    """The header of an ordinary WAV or FLAC file. Every run probes every file, and libsndfile is slower."""
    try:
        with path.open("rb", buffering=0) as file:
            head, size = file.read(44), file.seek(0, os.SEEK_END)
    except OSError:
        return None
    if size <= 44:
        return None
    if head[:4] == b"fLaC" and head[4] & 0x7F == 0:
        bits = int.from_bytes(head[18:26])  # 20 for the rate, 3 for channels, 5 for the sample size, 36 for frames.
        frames = bits & (1 << 36) - 1
        return AudioInfo(bits >> 44, frames, (bits >> 41 & 7) + 1) if frames else None
    if head[:4] == b"RIFF" and head[8:22] == b"WAVEfmt \x10\0\0\0\x01\0" and head[36:40] == b"data":
        channels, rate, _, frame_bytes, sample_bits, _, length = struct.unpack("<HIIHH4sI", head[22:])
        if length == size - 44 and 0 < 8 * frame_bytes == channels * sample_bits and sample_bits in (8, 16, 24, 32):
            return AudioInfo(rate, length // frame_bytes, channels)
    return None


def _blocks(sound: soundfile.SoundFile, frames: int) -> Iterator[Floats]:
    """The next `frames`, or as many as there are, in (frames, channels) blocks."""
    while frames > 0:
        block = sound.read(min(frames, _BLOCK_SAMPLES // sound.channels), dtype="float32", always_2d=True)
        if not len(block):
            return
        frames -= len(block)
        yield block


def _skip_to(sound: soundfile.SoundFile, first: int) -> None:
    """From the start to frame `first`: seek as far as is exact, and decode the rest of the way."""
    landing = first
    if not soundfile.SoundFile.seekable(sound):  # GSM 6.10 and G.721, among others.
        landing = 0
    elif sound.format == "MP3":  # A frame draws on those before it.
        landing = first - sound.samplerate
    elif sound.subtype == "VORBIS":  # libsndfile lands late in the last page.
        landing = min(first, sound.frames - _LAST_PAGE_SECONDS * sound.samplerate)
    position = sound.seek(landing) if landing > 0 else 0
    for _ in _blocks(sound, first - position):
        pass


def _mono_blocks(sound: soundfile.SoundFile, frames: int, utterance: Utterance) -> Iterator[Floats]:
    for block in _blocks(sound, frames):
        if sound.subtype in ("FLOAT", "DOUBLE") and not np.isfinite(block).all():
            raise InputError(f"{utterance.audio}: holds samples that are not finite numbers")
        yield mix(block) if utterance.channel is None else np.ascontiguousarray(block[:, utterance.channel])


def mix(block: Floats) -> Floats:
    """(frames, channels) to (frames,): the mean of the channels that hold something."""
    if block.shape[1] == 1:
        return block[:, 0]
    channels = np.ascontiguousarray(block.T)
    powers = channels.var(axis=1)
    mixed = channels[powers >= _IDLE_CHANNEL_POWER * powers.max()].mean(axis=0)
    cancels = mixed.var() < 0.1 * powers.max() / len(channels)  # One microphone is wired in reverse.
    return channels[powers.argmax()].copy() if cancels else mixed


def resampled(blocks: Iterator[Floats], source_rate: int, target_rate: int) -> Iterator[Floats]:
    """Blocks of (samples,) float32 at another rate."""
    if source_rate == target_rate:
        yield from blocks
        return
    stream = soxr.ResampleStream(source_rate, target_rate, num_channels=1, dtype="float32")
    for block in blocks:
        yield stream.resample_chunk(block)
    yield stream.resample_chunk(np.empty(0, np.float32), last=True)


@contextmanager
def _open(path: Path, command: str | None) -> Iterator[soundfile.SoundFile]:
    try:
        with ExitStack() as stack:
            printed = _mend_length(io.BytesIO(_run(command, path.stat().st_mtime_ns))) if command else None
            sound = stack.enter_context(_Sound(printed or _source(path, stack)))
            if not MIN_SAMPLE_RATE <= sound.samplerate <= MAX_SAMPLE_RATE:
                limits = f"{MIN_SAMPLE_RATE} to {MAX_SAMPLE_RATE} Hz"
                raise InputError(f"{path}: its sample rate of {sound.samplerate} Hz is outside {limits}")
            yield sound
    except OSError as error:
        raise InputError(f"{path}: cannot be read: {error.strerror}") from error
    except soundfile.LibsndfileError as error:
        raise InputError(f"{path}: {_explain(path, error)}") from error


def _explain(path: Path, error: soundfile.LibsndfileError) -> str:
    with path.open("rb") as file:
        head = file.read(1024)
    if not head:
        return "is an empty file"
    if head.startswith(b"NIST_1A") and b"shorten" in head:
        return "is SPHERE compressed with shorten; convert it with `sph2pipe -f wav`"
    if head.startswith(b"version https://git-lfs"):
        return "is a Git LFS pointer; fetch the audio with `git lfs pull`"
    if head[4:8] == b"ftyp" or head.startswith(b"\x1a\x45\xdf\xa3"):
        return "is an MP4, M4A or WebM file; convert it to WAV or FLAC, for example with ffmpeg"
    return f"is corrupt or not audio ({error.error_string.rstrip('.')})"


def _source(path: Path, stack: ExitStack) -> bytes | io.BufferedIOBase:
    """The file's name, the open object of a store, or a mended copy of a file that understates its length."""
    if path.suffix.lower() == ".raw":
        raise InputError(f"{path}: raw samples have no header to give their rate; convert the file to WAV")
    file = stack.enter_context(path.open("rb"))
    if _false_length_at(file) is not None:
        return _mend_length(io.BytesIO(path.read_bytes()))
    if counted := with_length(file):
        return counted
    file.seek(0)
    return file if isinstance(path, Url) else os.fsencode(path)


def _mend_length(file: io.BytesIO) -> io.BytesIO:
    position = _false_length_at(file)
    if position is not None:
        for field in (4, position):
            file.seek(field)
            file.write(b"\xff\xff\xff\xff")  # libsndfile cuts an overstated length down to the file's.
    file.seek(0)
    return file


def _false_length_at(file: io.BufferedIOBase) -> int | None:
    """Where a WAV header gives too short a length, as programs that write to a pipe leave it."""
    head = file.read(12)
    if head[:4] != b"RIFF" or head[8:] != b"WAVE":
        return None
    for _ in range(64):
        chunk = file.read(8)
        if len(chunk) < 8:
            return None
        name, size = struct.unpack("<4sI", chunk)
        position = file.tell() - 4
        file.seek(size + size % 2, os.SEEK_CUR)
        if name == b"data":
            after = file.read(256)  # Less than this is padding or a tag, not lost speech.
            is_chunk = after[:3].isalnum() and (size > 0 or int.from_bytes(after[4:8], "little") < 1 << 16)
            return position if len(after) == 256 and not is_chunk and (size == 0 or any(after)) else None
    return None


@lru_cache(maxsize=1)  # The segments of a recording follow each other.
def _run(command: str, _modified: int) -> bytes:
    try:
        done = subprocess.run(
            command, shell=True, stdin=subprocess.DEVNULL, capture_output=True, timeout=COMMAND_TIMEOUT_SECONDS
        )
    except subprocess.TimeoutExpired:
        raise InputError(f"`{without_credentials(command)}` took more than {COMMAND_TIMEOUT_SECONDS} s") from None
    if done.returncode:
        reason = done.stderr.decode(errors="replace").strip()[-200:]
        raise InputError(without_credentials(f"`{command}` failed with status {done.returncode}: {reason}"))
    return done.stdout
