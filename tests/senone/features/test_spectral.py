import kaldi_native_fbank as knf
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from senone.errors import InputError
from senone.features.settings import FeatureSettings
from senone.features.spectral import FeatureExtractor


def speech_like(rate, seconds=0.6):
    time = np.arange(int(rate * seconds)) / rate
    tones = sum(np.sin(2 * np.pi * 130 * k * time) / k for k in range(1, 12)) * (1.2 + np.sin(9 * time))
    return (0.05 * tones + 0.01 * np.random.default_rng(0).standard_normal(len(time)) + 0.02).astype(np.float32)


@pytest.mark.parametrize("rate", [8000, 16000, 22050, 44100])
@pytest.mark.parametrize("kind", ["mfcc", "fbank"])
@pytest.mark.parametrize("energy", [False, True])
def test_features_are_kaldis(rate, kind, energy):
    options, computer = (knf.MfccOptions(), knf.OnlineMfcc) if kind == "mfcc" else (knf.FbankOptions(), knf.OnlineFbank)
    options.frame_opts.samp_freq, options.frame_opts.dither = rate, 0
    options.mel_opts.num_bins, options.use_energy = 30, energy
    samples, kaldi = speech_like(rate), computer(options)
    kaldi.accept_waveform(rate, samples * 32768)
    kaldi.input_finished()
    expected = np.array([kaldi.get_frame(index) for index in range(kaldi.num_frames_ready)])
    ours = FeatureExtractor(FeatureSettings(kind=kind, mel_bins=30, energy=energy, dither=0), rate)(samples)
    np.testing.assert_allclose(ours, expected, atol=3e-3)


@settings(derandomize=True, deadline=None, max_examples=25)
@given(st.integers(0, 2000), st.booleans())
def test_digital_silence_of_any_length_gives_finite_frames(length, pitch):
    features = FeatureSettings(pitch=pitch)
    frames = FeatureExtractor(features, 8000)(np.zeros(length, np.float32))
    assert frames.shape == (max((length - 200) // 80 + 1, 0), features.dimension)
    assert frames.dtype == np.float32 and np.isfinite(frames).all()


def test_filters_above_the_audio_are_refused():
    with pytest.raises(InputError, match="low_hz"):
        FeatureExtractor(FeatureSettings(low_hz=5000), 8000)
