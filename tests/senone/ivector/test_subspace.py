from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.linalg import subspace_angles
from scipy.special import softmax
from scipy.stats import multivariate_normal, norm

from senone.gmm.mixtures import Gaussians, Mixtures
from senone.ivector.background import Statistics, pooled_statistics
from senone.ivector.subspace import Subspace, subspace_sums, update_subspace


def random_subspace(random, gaussians=4, components=3, size=2):
    shape = (gaussians, components)
    arrays = random.normal(size=shape), random.uniform(0.5, 2, shape), random.normal(size=(*shape, size))
    return Subspace(*(array.astype("f4") for array in arrays))


def draw(subspace, random, length):
    """One stretch: its Gaussians and its observations."""
    chosen = random.integers(len(subspace.means), size=length)
    moved = subspace.means + subspace.loadings @ random.normal(size=subspace.loadings.shape[2])
    return chosen, random.normal(moved[chosen], np.sqrt(subspace.variances[chosen]))


def statistics_of(stretches, gaussians):
    members = [np.eye(gaussians)[chosen] for chosen, _ in stretches]
    totals = [each.T @ observations for each, (_, observations) in zip(members, stretches, strict=True)]
    return Statistics(np.array([each.sum(axis=0) for each in members], "f4"), np.array(totals, "f4"))


def initial(subspace, size):
    return Subspace.initial(Gaussians(None, None, subspace.means, subspace.variances), size)


@settings(derandomize=True, deadline=None, max_examples=25)
@given(st.integers(0, 1000), st.integers(1, 12), st.integers(1, 4))
def test_the_posterior_and_the_likelihood_are_those_of_the_joint_gaussian(seed, length, size):
    random = np.random.default_rng(seed)
    subspace = random_subspace(random, size=size)
    chosen, observations = draw(subspace, random, length)
    heard = statistics_of([(chosen, observations)], 4)

    values, mean, noise = observations.ravel(), subspace.means[chosen].ravel(), subspace.variances[chosen].ravel()
    loadings = subspace.loadings[chosen].reshape(-1, size).astype("f8")
    covariance = loadings @ loadings.T + np.diag(noise)
    expected = loadings.T @ np.linalg.solve(covariance, values - mean)
    np.testing.assert_allclose(subspace.posterior_means(heard.counts, subspace.evidence(heard))[0], expected, atol=1e-4)
    gain = multivariate_normal(mean, covariance).logpdf(values) - norm(0, np.sqrt(noise)).logpdf(values).sum()
    assert subspace_sums(subspace, heard)["likelihood"] == pytest.approx(gain, abs=2e-3)


def test_speech_beyond_the_ceiling_counts_as_that_much():
    random = np.random.default_rng(0)
    subspace = random_subspace(random)
    heard = statistics_of([draw(subspace, random, 5)], 4)
    counts, evidence = heard.counts, subspace.evidence(heard)
    free = subspace.posterior_means(counts, evidence)
    np.testing.assert_allclose(subspace.posterior_means(counts, evidence, ceiling=50), free)
    np.testing.assert_allclose(subspace.posterior_means(9 * counts, 9 * evidence, ceiling=5), free, rtol=1e-5)
    assert not np.allclose(subspace.posterior_means(9 * counts, 9 * evidence), free, rtol=1e-2)


def test_em_raises_the_likelihood_and_recovers_a_known_model():
    random = np.random.default_rng(0)
    truth = random_subspace(random, gaussians=6, components=4, size=3)
    heard = statistics_of([draw(truth, random, 60) for _ in range(1500)], 6)
    off_centre = replace(truth, means=truth.means + truth.loadings @ np.ones(3, "f4"))
    subspace, likelihoods = initial(off_centre, 3), []
    for _ in range(8):
        sums = subspace_sums(subspace, heard)
        likelihoods.append(sums["likelihood"] / 1500)
        subspace = update_subspace(subspace, sums)

    assert np.diff(likelihoods).min() > -1e-3
    assert likelihoods[-1] > subspace_sums(truth, heard)["likelihood"] / 1500 - 0.01 > likelihoods[0] + 10
    found, known = subspace.loadings.reshape(-1, 3), truth.loadings.reshape(-1, 3)
    assert subspace_angles(found, known).max() < 0.03
    # Without the minimum-divergence step, the centre and the spread would take hundreds of passes.
    assert np.linalg.norm(found @ found.T - known @ known.T) < 0.1 * np.linalg.norm(known @ known.T)
    np.testing.assert_allclose(subspace.means, truth.means, atol=0.2)


def test_a_gaussian_that_nothing_visits_stays_where_it_is():
    random = np.random.default_rng(0)
    subspace = random_subspace(random)
    heard = statistics_of([draw(subspace, random, 20) for _ in range(10)], 4)
    heard.counts[:, 0], heard.totals[:, 0] = 0, 0
    updated = update_subspace(subspace, subspace_sums(subspace, heard))
    assert not updated.loadings[0].any() and updated.loadings[1].all()
    np.testing.assert_array_equal(updated.means[0], subspace.means[0])


def test_statistics_follow_bayes_rule():
    random = np.random.default_rng(0)
    subspace, weights = random_subspace(random), np.array([0.1, 0.2, 0.3, 0.4], "f4")
    background = Mixtures(Gaussians(np.array([0, 4], "i4"), weights, subspace.means, subspace.variances))
    observations = random.normal(size=(5000, 3)).astype("f4")
    densities = norm(subspace.means, np.sqrt(subspace.variances)).logpdf(observations[:, None]).sum(axis=2)
    posteriors = 3 * 0.1 * softmax(densities + np.log(weights), axis=1)
    counts, totals = pooled_statistics(background, [observations, observations[:0]], 0.1)
    np.testing.assert_allclose(counts, [posteriors.sum(axis=0), np.zeros(4)], rtol=1e-4)
    np.testing.assert_allclose(totals, [posteriors.T @ observations, np.zeros((4, 3))], atol=1e-2)
