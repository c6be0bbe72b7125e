import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.stats import norm

from senone.gmm.mixtures import Gaussians, Mixtures
from senone.gmm.suspects import measure_misfit, single_gaussians, standard_scores

MEANS = np.array([[0, 0], [6, 0], [0, 6]], dtype=np.float32)
APART = Mixtures(Gaussians(np.arange(4, dtype=np.int32), np.ones(3, np.float32), MEANS, np.ones((3, 2), np.float32)))


def test_a_single_gaussian_has_the_moments_of_samples_from_its_mixture():
    weights, means, variances = np.float32([1, 0.3, 0.7]), np.float32([[5], [-2], [1]]), np.float32([[1], [0.5], [2]])
    single = single_gaussians(Mixtures(Gaussians(np.int32([0, 1, 3]), weights, means, variances))).gaussians
    random = np.random.default_rng(0)
    chosen = 1 + (random.random(200_000) < 0.7)
    samples = random.normal(means[chosen, 0], np.sqrt(variances[chosen, 0]))
    np.testing.assert_allclose(single.means[:, 0], [5, samples.mean()], atol=0.02)
    np.testing.assert_allclose(single.covariances[:, 0], [1, samples.var()], rtol=0.02)


@settings(derandomize=True, deadline=None, max_examples=30)
@given(st.lists(st.integers(0, 900), min_size=1, max_size=6), st.integers(0, 1000))
def test_each_utterance_is_measured_on_its_own_frames(lengths, seed):
    random, lengths = np.random.default_rng(seed), np.array(lengths)
    points, senones = random.normal(2, 3, (len(lengths), 2)).astype(np.float32), random.integers(0, 3, len(lengths))
    misfit = measure_misfit(APART, np.repeat(points, lengths, axis=0), np.repeat(senones, lengths), lengths)
    densities = norm.logpdf(points[:, None], MEANS).sum(axis=2)
    expected = densities.max(axis=1) - densities[np.arange(len(lengths)), senones]
    np.testing.assert_allclose(misfit.shortfalls, np.where(lengths > 0, expected, np.inf), atol=1e-3)
    assert (misfit.worst_frames < np.maximum(lengths, 1)).all()


def test_the_worst_place_is_where_the_alignment_is_wrong():
    spoken = np.arange(1200) // 20 % 3
    aligned = spoken.copy()
    aligned[900:960] = (aligned[900:960] + 1) % 3
    frames = MEANS[spoken] + np.random.default_rng(0).normal(size=(1200, 2)).astype(np.float32)
    misfit = measure_misfit(APART, frames, aligned, np.array([600, 600]))
    assert misfit.shortfalls[0] < 0.1 < 1 < misfit.shortfalls[1]
    assert 300 <= misfit.worst_frames[1] < 360


def test_suspects_do_not_set_the_scale_of_scores():
    ordinary = np.random.default_rng(0).normal(3, 0.5, 5000)
    scores = standard_scores(np.concatenate([ordinary, np.full(50, 1000), [np.inf]]))
    np.testing.assert_allclose([scores[:5000].mean(), scores[:5000].std()], [0, 1], atol=0.05)
    assert scores[-1] == np.inf
    assert standard_scores(np.array([2.0, 2.0])).tolist() == [0, 0]
    assert standard_scores(np.array([np.inf])).tolist() == [np.inf]
