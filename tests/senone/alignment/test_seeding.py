import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from senone.alignment.baum_welch import JUMP, Chain, posteriors
from senone.alignment.excerpts import take_excerpts
from senone.alignment.seeding import find_seeds


def dense_posteriors(chain, likelihoods):
    moves = np.diag(chain.stay) + np.diag(chain.enter[1:], 1) + np.diag(chain.skip[2:], 2) + np.float64(JUMP)
    emitted = likelihoods[:, chain.phones].astype(np.float64)
    alphas, betas = np.zeros_like(emitted), np.ones_like(emitted)
    alphas[0] = emitted[0] * ((np.arange(len(moves)) < 2) / 2 + JUMP)
    for step in range(1, len(emitted)):
        alphas[step] = alphas[step - 1] @ moves * emitted[step]
        betas[-step - 1] = moves @ (emitted[-step] * betas[-step])
    return alphas * betas / (alphas * betas).sum(axis=1, keepdims=True)


@settings(derandomize=True, deadline=None, max_examples=20)
@given(st.integers(0, 10_000), st.integers(3, 120), st.integers(1, 80))
def test_the_band_gives_the_posteriors_of_the_whole_trellis(seed, states, steps):
    random = np.random.default_rng(seed)
    chain = Chain(random.integers(4, size=states).astype(np.int32), *random.uniform(0.2, 0.5, (3, states)).astype("f4"))
    likelihoods = random.uniform(0.1, 1, (steps, 4)).astype(np.float32)
    expected, found = dense_posteriors(chain, likelihoods), posteriors(chain, likelihoods, band=90)
    np.testing.assert_allclose(found.occupancy, expected @ np.eye(4)[chain.phones], atol=1e-3)
    np.testing.assert_allclose(expected[np.arange(steps), found.best], found.sureness, atol=1e-3)


def simulate(random, count):
    """The frames of a made-up language, its words, and the frame at which each word starts."""
    means = random.normal(0, 1, (21, 8))
    means[:, 0] = [-40, *random.normal(0, 2, 20)]
    words = [random.integers(1, 21, random.integers(2, 7)).tolist() for _ in range(count)]
    rates = np.exp(0.2 * np.sin(np.arange(count) / 40))  # So that a straight line through the transcript is far off.
    frames = [
        np.append(
            np.repeat(word, (rate * random.uniform(4, 12, len(word))).astype(int)), [0] * 40 * (random.random() < 0.2)
        )
        for word, rate in zip(words, rates, strict=True)
    ]
    phones = np.concatenate(frames).astype(int)
    return means[phones] + random.normal(0, 1.5, (len(phones), 8)), words, np.cumsum([0, *map(len, frames)])


def test_words_are_found_from_both_ends_with_no_model():
    cepstra, words, starts = simulate(np.random.default_rng(0), 1500)
    head, tail = find_seeds(take_excerpts(cepstra, words, max_steps=2500), 21)
    assert len(head) > 10 and len(tail) > 10 and head[-1].frames.stop < tail[0].frames.start
    right = [np.searchsorted(starts, each.frames.start) == each.words.start for each in head + tail]
    assert np.mean(right) > 0.9


@pytest.mark.parametrize("frames", [np.zeros((5000, 8)), np.random.default_rng(0).normal(size=(50, 8))])
def test_silence_or_too_little_audio_gives_no_excerpts(frames):
    assert take_excerpts(frames, [[2, 3, 4]] * 100) == []
