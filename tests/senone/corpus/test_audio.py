import struct

import numpy as np
import pytest
import soundfile

from senone.corpus import audio
from senone.corpus.audio import probe, read_audio
from senone.corpus.records import Utterance
from senone.errors import InputError


def tone(rate, seconds=1.0):
    time = np.arange(round(rate * seconds)) / rate
    return 0.3 * np.sin(2 * np.pi * 440 * time) + 0.2 * np.sin(2 * np.pi * 313 * time)


def read(path, rate=16000, **fields):
    return read_audio(Utterance("a", path, **fields), rate)


@pytest.mark.parametrize(
    ("name", "options", "tolerance"),
    [
        *[("a.wav", {"subtype": each}, 1e-4) for each in ("PCM_16", "PCM_24", "PCM_32", "FLOAT", "DOUBLE")],
        *[("a.wav", {"subtype": each}, 0.01) for each in ("PCM_U8", "ULAW", "ALAW")],
        ("a.wav", {"format": "WAVEX"}, 1e-4),
        ("a.flac", {}, 1e-4),
        ("a.flac", {"subtype": "PCM_24"}, 1e-4),
        ("a.sph", {"format": "NIST"}, 1e-4),
        ("sphere.WAV", {"format": "NIST", "subtype": "ULAW"}, 0.01),
        ("a.ogg", {}, 0.03),
        ("a.opus", {"format": "OGG", "subtype": "OPUS"}, 0.03),
        ("a b é.mp3", {}, 0.03),
    ],
)
@pytest.mark.parametrize(("rate", "channels"), [(16000, 1), (48000, 2), (8000, 1)])
def test_every_form_gives_the_same_samples(tmp_path, name, options, tolerance, rate, channels):
    soundfile.write(tmp_path / name, np.tile(tone(rate)[:, None], channels), rate, **options)
    assert probe(tmp_path / name) == (rate, rate, channels)
    samples = read(tmp_path / name)
    assert samples.dtype == np.float32
    assert np.std((samples - tone(16000))[200:-200]) < tolerance
    segment = read(tmp_path / name, start=0.5, end=0.75)
    assert np.std((segment - tone(16000)[8000:12000])[200:-200]) < tolerance


@pytest.mark.parametrize(
    ("name", "subtype", "seconds"),
    [("a.ogg", "VORBIS", 6), ("a.ogg", "VORBIS", 14.7), ("a.wav", "GSM610", 3), ("a.wav", "G721_32", 3)],
)
def test_a_segment_is_exact_where_seeking_is_not(tmp_path, name, subtype, seconds):
    time = np.arange(round(16000 * seconds)) / 16000
    soundfile.write(path := tmp_path / name, 0.3 * np.sin(2 * np.pi * (200 + 60 * time) * time), 16000, subtype)
    whole = read(path)
    for first in (8000, *range(len(time) - 32000, len(time) - 1000, 3000)):
        segment = read(path, start=first / 16000, end=(first + 1000) / 16000)
        np.testing.assert_allclose(segment, whole[first : first + 1000], atol=1e-4)


@pytest.mark.parametrize("length", [0, 4096, 0x7FFFF000, 0xFFFFFFFF])
def test_a_streamed_wav_header_with_a_false_length(tmp_path, length):
    path = tmp_path / "a.wav"
    soundfile.write(path, tone(16000), 16000)
    expected, data = read(path), bytearray(path.read_bytes())
    data[4:8], data[40:44] = struct.pack("<I", min(length + 36, 0xFFFFFFFF)), struct.pack("<I", length)
    path.write_bytes(data)
    assert probe(path).frames == 16000
    np.testing.assert_array_equal(read(path), expected)


@pytest.mark.parametrize(("rate", "channels", "tag"), [(16000, 1, b""), (44100, 2, b"ID3\4\0\0\0\0\1\0" + bytes(128))])
def test_a_streamed_mp3_of_varying_bit_rate_is_read_to_its_end(tmp_path, rate, channels, tag):
    samples = np.concatenate([np.random.default_rng(0).uniform(-0.5, 0.5, rate // 2), tone(rate, 6)])
    soundfile.write(
        path := tmp_path / "a.mp3",
        np.tile(samples[:, None], channels),
        rate,
        bitrate_mode="VARIABLE",
        compression_level=0.5,
    )
    expected, data = read(path, rate), path.read_bytes()
    path.write_bytes(tag + data[data.index(data[:2], data.index(b"Xing") + 160) :])
    found = read(path, rate)
    assert len(found) == probe(path).frames
    assert 0 <= len(found) - len(expected) < 3 * 1152  # The encoder's padding is no longer known.
    np.testing.assert_allclose(found[576 : 576 + len(expected)], expected, atol=1e-4)
    assert soundfile.info(path).frames < len(expected)  # What libsndfile alone would read.


def test_a_streamed_flac_header_without_a_length(tmp_path):
    path = tmp_path / "a.flac"
    soundfile.write(path, tone(16000), 16000)
    expected, data = read(path), bytearray(path.read_bytes())
    data[22:26] = bytes(4)
    path.write_bytes(data)
    assert probe(path).frames == 16000
    np.testing.assert_array_equal(read(path), expected)


def test_tags_after_the_samples_are_not_audio(tmp_path):
    path = tmp_path / "a.wav"
    soundfile.write(path, tone(16000), 16000)
    path.write_bytes(path.read_bytes() + b"LIST" + struct.pack("<I", 400) + b"INFO" + b"x" * 396)
    assert len(read(path)) == 16000


@pytest.mark.parametrize("gains", [(1, 0), (0, 1), (1, 1), (1, -1), (0.001, 1)])
def test_speech_survives_on_either_channel(tmp_path, gains):
    soundfile.write(tmp_path / "a.wav", np.outer(tone(16000), gains), 16000, subtype="FLOAT")
    np.testing.assert_allclose(read(tmp_path / "a.wav"), tone(16000), atol=1e-6)
    np.testing.assert_allclose(read(tmp_path / "a.wav", channel=1), gains[1] * tone(16000), atol=1e-6)


@pytest.mark.parametrize("name", ["a.wav", "a.mp3"])
def test_blocks_leave_no_seams(tmp_path, monkeypatch, name):
    soundfile.write(tmp_path / name, tone(44100), 44100)
    whole = read(tmp_path / name)
    monkeypatch.setattr(audio, "_BLOCK_SAMPLES", 5000)
    np.testing.assert_allclose(read(tmp_path / name), whole, atol=1e-4)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (None, "No such file"),
        (b"", "empty"),
        (b"RIFF" + bytes(100), "corrupt"),
        (b"\0\0\0\x20ftypM4A " + bytes(100), "M4A"),
        (b"NIST_1A\n   1024\nsample_coding -s26 pcm,embedded-shorten-v2.00\nend_head\n".ljust(2000), "sph2pipe"),
        ((np.zeros(0), 16000), "no samples"),
        ((np.full(100, np.nan), 16000), "finite"),
        ((np.zeros(100), 1), "1 Hz"),
    ],
)
def test_unreadable_audio_names_file_and_cause(tmp_path, content, message):
    path = tmp_path / "a.wav"
    if isinstance(content, bytes):
        path.write_bytes(content)
    elif content:
        soundfile.write(path, *content, subtype="FLOAT")
    with pytest.raises(InputError, match=rf"a\.wav: .*{message}"):
        read(path)


def test_bounds(tmp_path, monkeypatch):
    path = tmp_path / "a.wav"
    soundfile.write(path, 4 * tone(16000), 16000, subtype="FLOAT")
    assert len(read(path, start=0.5, end=1.005)) == 8000
    assert np.abs(read(path)).max() == 1
    monkeypatch.setattr(audio, "MAX_SECONDS", 0.5)
    for fields, message in [({"start": 2.0}, "no samples"), ({"channel": 1}, "no channel"), ({}, "limit")]:
        with pytest.raises(InputError, match=message):
            read(path, **fields)
