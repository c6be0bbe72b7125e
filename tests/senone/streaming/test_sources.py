import io

import numpy as np
import pytest
import soundfile

from senone.errors import InputError
from senone.streaming.sources import read_pipe

SAMPLES = (8000 * np.sin(np.arange(4000) / 9)).astype(np.int16)


class Trickle(io.RawIOBase):
    """A pipe whose writer stops in the middle of samples."""

    def __init__(self, content):
        self.content = io.BytesIO(content)

    def readable(self):
        return True

    def readinto(self, buffer):
        return self.content.readinto(memoryview(buffer)[:101])


def read(content, raw_rate=None):
    return np.concatenate(list(read_pipe(io.BufferedReader(Trickle(content)), 8000, raw_rate)))


def encoded(samples, form="WAV", subtype="PCM_16"):
    soundfile.write(file := io.BytesIO(), samples, 8000, subtype, format=form)
    return file.getvalue()


def test_raw_and_wav_streams_give_their_samples():
    wav = encoded(SAMPLES)
    unknown_length = wav[:4] + b"\xff" * 4 + wav[8:40] + b"\0" * 4 + wav[44:]
    for content in (SAMPLES.tobytes(), wav, unknown_length, encoded(np.column_stack([SAMPLES, SAMPLES]))):
        assert np.array_equal(read(content), SAMPLES / 32768)
    assert len(read(SAMPLES.tobytes(), raw_rate=16000)) == len(SAMPLES) // 2


@pytest.mark.parametrize("form", [("FLAC", "PCM_16"), ("WAV", "PCM_24"), ("WAV", "FLOAT")])
def test_other_streams_are_not_taken_for_noise(form):
    with pytest.raises(InputError, match="16-bit PCM"):
        read(encoded(SAMPLES, *form))
