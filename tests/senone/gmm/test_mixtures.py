import numpy as np
import pytest
from scipy.special import logsumexp
from scipy.stats import multivariate_normal

from senone.gmm.accumulate import best_gaussians, gaussian_sums
from senone.gmm.mixtures import Gaussians, Mixtures
from senone.gmm.settings import GmmSettings
from senone.gmm.update import reestimate, split


@pytest.mark.parametrize("full", [False, True])
def test_scores_and_statistics_match_scipy(full):
    random = np.random.default_rng(0)
    offsets, factors = np.array([0, 1, 7, 10], "i4"), random.normal(size=(10, 3, 5))
    covariances = factors @ factors.transpose(0, 2, 1) if full else random.uniform(0.5, 2, (10, 3))
    weights = np.concatenate([random.dirichlet(np.ones(size)) for size in np.diff(offsets)])
    mixtures = Mixtures(
        Gaussians(offsets, *(each.astype("f4") for each in (weights, random.normal(size=(10, 3)), covariances)))
    )
    frames, senones = random.normal(size=(300, 3)).astype("f4"), random.integers(0, 3, 300).astype("i4")
    densities = np.column_stack(
        [np.log(w) + multivariate_normal(m, c).logpdf(frames) for w, m, c in zip(*mixtures.gaussians[1:], strict=True)]
    )
    expected = np.column_stack([logsumexp(each, axis=1) for each in np.split(densities, offsets[1:-1], axis=1)])
    np.testing.assert_allclose(mixtures.scores(frames), expected, atol=1e-3)

    own = np.where(np.repeat(np.arange(3), np.diff(offsets)) == senones[:, None], densities, -np.inf)
    posteriors = np.exp(own - logsumexp(own, axis=1, keepdims=True))
    sums = gaussian_sums(mixtures, frames, senones)
    np.testing.assert_allclose(sums["counts"], posteriors.sum(axis=0), atol=0.05)
    np.testing.assert_allclose(sums["moments"][:, :3], posteriors.T @ frames, atol=0.05)
    assert sums["likelihood"] == pytest.approx(logsumexp(own, axis=1).sum(), abs=0.1)
    np.testing.assert_array_equal(best_gaussians(mixtures, frames, senones), own.argmax(axis=1))


@pytest.mark.parametrize(
    ("covariance", "truth"),
    [("spherical", [[0.5, 0], [0, 0.5]]), ("diagonal", [[1, 0], [0, 0.25]]), ("full", [[1, 0.4], [0.4, 0.25]])],
)
def test_splitting_and_em_recover_a_known_mixture(covariance, truth):
    random = np.random.default_rng(0)
    centres = np.repeat([[-4, 0], [4, 1]], [2000, 6000], axis=0)
    frames = (centres + random.multivariate_normal([0, 0], truth, 8000)).astype("f4")
    senones, settings = np.zeros(8000, "i4"), GmmSettings(covariance=covariance)
    mixtures, likelihoods = Mixtures.flat(2, 2, covariance == "full"), []
    for iteration in range(60):
        sums = gaussian_sums(mixtures, frames, senones)
        likelihoods.append(sums["likelihood"] / 8000)
        mixtures = reestimate(mixtures, sums, settings)
        if iteration == 0:
            mixtures = split(mixtures, np.array([8000.0, 0]), np.zeros(0, int), 3, 20, seed=0)
    assert (np.diff(likelihoods[1:]) > -1e-3).all()
    offsets, weights, means, covariances = mixtures.gaussians
    order = np.argsort(means[:2, 0])
    assert offsets.tolist() == [0, 2, 3]
    np.testing.assert_allclose(weights[order], [0.25, 0.75], atol=0.01)
    np.testing.assert_allclose(means[order], [[-4, 0], [4, 1]], atol=0.1)
    np.testing.assert_allclose(covariances[:2], [truth if covariance == "full" else np.diag(truth)] * 2, atol=0.1)
    np.testing.assert_allclose(means[2], frames.mean(axis=0), atol=1e-3)  # The senone that saw nothing.


@pytest.mark.parametrize("covariance", ["diagonal", "full"])
def test_constant_frames_get_the_variance_floor(covariance):
    frames = np.concatenate([np.ones((500, 2)), np.random.default_rng(0).normal(size=(500, 2))]).astype("f4")
    flat = Mixtures.flat(2, 2, covariance == "full")
    fitted = reestimate(
        flat, gaussian_sums(flat, frames, np.repeat([0, 1], 500).astype("i4")), GmmSettings(covariance=covariance)
    )
    np.testing.assert_allclose(fitted.variances[0], 0.01 * frames.var(axis=0), rtol=1e-3)
    assert np.isfinite(fitted.scores(frames)).all()
