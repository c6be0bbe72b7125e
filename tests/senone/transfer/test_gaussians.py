import numpy as np
import pytest

from senone.gmm.accumulate import gaussian_sums
from senone.gmm.mixtures import Gaussians, Mixtures
from senone.transfer.gaussians import map_estimate, move_means

SENONES, DIMENSION = 40, 3


def single_gaussians(random, full=False):
    means = random.normal(0, 3, (SENONES, DIMENSION)).astype(np.float32)
    flat = Mixtures.flat(SENONES, DIMENSION, full).gaussians
    scales = 1 if full else random.uniform(0.5, 2, means.shape).astype(np.float32)
    return Mixtures(flat._replace(means=means, covariances=flat.covariances * scales))


@pytest.mark.parametrize("full", [False, True])
def test_map_goes_from_the_prior_to_the_data_and_leaves_the_unseen(full):
    random = np.random.default_rng(0)
    prior = single_gaussians(random, full)
    many, few = (random.normal(size=(count, DIMENSION)) @ np.triu(np.ones((3, 3))) + 5 for count in (20_000, 10))
    frames, senones = np.concatenate([many, few]).astype(np.float32), np.repeat([0, 1], [len(many), len(few)])
    old, new = (
        prior.gaussians,
        map_estimate(prior, gaussian_sums(prior, frames, senones.astype(np.int32)), 10).gaussians,
    )
    np.testing.assert_allclose(new.means[0], many.mean(axis=0), atol=0.01)
    np.testing.assert_allclose(new.covariances[0], np.cov(many.T) if full else many.var(axis=0), atol=0.02)
    np.testing.assert_allclose(new.means[1], (old.means[1] + few.mean(axis=0)) / 2, atol=1e-3)
    for before, after in zip(old, new, strict=True):
        np.testing.assert_allclose(after[2:], before[2:], rtol=1e-6)


def test_weights_follow_the_frames_and_spherical_variances_stay_so():
    means, ones = np.array([[-9, -9], [9, 9]], np.float32), np.ones((2, 2), np.float32)
    prior = Mixtures(Gaussians(np.array([0, 2], np.int32), np.full(2, 0.5, np.float32), means, ones))
    frames = (np.random.default_rng(0).normal(size=(5000, 2)) * [1, 3] + 9).astype(np.float32)
    new = map_estimate(prior, gaussian_sums(prior, frames, np.zeros(5000, np.int32)), 10).gaussians
    assert 0 < new.weights[0] < 0.01 and new.weights.sum() == pytest.approx(1)
    assert new.covariances[1, 0] == new.covariances[1, 1] == pytest.approx(5, abs=0.3)


def test_mllr_recovers_a_transform_for_the_senones_that_it_never_saw():
    random = np.random.default_rng(1)
    prior = single_gaussians(random)
    moved = prior.gaussians.means @ (np.eye(DIMENSION) + random.normal(0, 0.2, (DIMENSION, DIMENSION))) + [1, -2, 0]
    senones = random.integers(20, size=200_000).astype(np.int32)
    frames = (moved[senones] + random.normal(size=(len(senones), DIMENSION))).astype(np.float32)
    means = move_means(prior, gaussian_sums(prior, frames, senones), np.array([0])).gaussians.means
    np.testing.assert_allclose(means[20:], moved[20:], atol=0.1)
    np.testing.assert_array_equal(means[0], prior.gaussians.means[0])
