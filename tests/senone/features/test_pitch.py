import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from senone.features.pitch import MAX_HZ, MIN_HZ, pitch_features, smoothest_path, track_pitch

SHIFT, LENGTH = 0.01, 0.025


def contour(seconds):
    return 160 * 2 ** (0.8 * np.sin(2 * np.pi * 0.7 * seconds))


def voice(hz, rate, harmonics=range(1, 9), noise=0.01):
    phase = 2 * np.pi * np.cumsum(hz) / rate
    return 0.2 * sum(np.sin(k * phase) / k for k in harmonics) + np.random.default_rng(0).normal(0, noise, len(hz))


@pytest.mark.parametrize(("rate", "shift"), [(8000, 0.01), (16000, 0.01), (22050, 0.005), (44100, 0.03)])
@pytest.mark.parametrize("harmonics", [range(1, 9), range(2, 9)], ids=["full", "no fundamental"])
def test_recovers_a_known_contour(rate, shift, harmonics):
    frames = int((2 - LENGTH) / shift)
    track = track_pitch(voice(contour(np.arange(2 * rate) / rate), rate, harmonics), rate, frames, shift, LENGTH)
    errors = np.abs(np.log(track.hz / contour(np.arange(frames) * shift + LENGTH / 2)))[3:-3]
    assert np.median(errors) < 0.01
    assert errors.max() < 0.06
    assert np.median(track.nccf) > 0.9


def test_bridges_an_unvoiced_gap_and_marks_it():
    samples = voice(np.full(24000, 120.0), 16000)
    samples[8000:16000] = np.random.default_rng(1).normal(0, 0.01, 8000)
    assert track_pitch(samples, 16000, 148, SHIFT, LENGTH).hz == pytest.approx(120, rel=0.03)
    voicing = pitch_features(samples, 16000, 148, SHIFT, LENGTH)[:, 0]
    assert voicing[5:45].max() < voicing[55:95].min()


def test_features_ignore_the_speakers_register_and_the_gain():
    rising = 2 ** (np.arange(16000) / 16000 / 2)
    low, high = (
        pitch_features(gain * voice(hz * rising, 16000), 16000, 98, SHIFT, LENGTH)
        for hz, gain in [(100, 1), (200, 0.01)]
    )
    assert low[5:-5, 1] == pytest.approx(high[5:-5, 1], abs=0.04)
    assert low[10:-10, 2].mean() == pytest.approx(10 * np.log(2) / 2 * SHIFT, rel=0.15)


@settings(derandomize=True, deadline=None, max_examples=60)
@given(st.integers(0, 900), st.integers(0, 12), st.sampled_from([0, 1e-12, 1e-4, 1]), st.sampled_from([0, 0.5]))
def test_silent_or_short_input_gives_finite_features(length, frames, level, offset):
    samples = offset + level * np.random.default_rng(length).uniform(-0.5, 0.5, length)
    features = pitch_features(samples, 16000, frames, SHIFT, LENGTH)
    assert features.shape == (frames, 3)
    assert np.isfinite(features).all()
    hz = track_pitch(samples, 16000, frames, SHIFT, LENGTH).hz
    assert ((hz >= MIN_HZ) & (hz <= MAX_HZ)).all()


@settings(derandomize=True, deadline=None, max_examples=60)
@given(st.integers(1, 12), st.integers(1, 40), st.floats(1e-5, 1), st.integers(0, 1000))
def test_the_path_is_as_good_as_a_search_of_every_transition(frames, states, jump_cost, seed):
    gains = np.random.default_rng(seed).random((frames, states), np.float32)
    jumps = jump_cost * np.subtract.outer(np.arange(states), np.arange(states)) ** 2
    best = np.zeros(states)
    for row in gains:
        best = (best - jumps).max(axis=1) + row
    path = smoothest_path(gains, jump_cost)
    assert gains[np.arange(frames), path].sum() - jump_cost * (np.diff(path) ** 2).sum() == pytest.approx(best.max())
