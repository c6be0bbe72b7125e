import numpy as np
import pytest
from scipy.special import softmax
from scipy.stats import multivariate_normal

from senone.arrays import rows_of
from senone.gmm.mixtures import Gaussians, Mixtures
from senone.sequence.baum_welch import discriminative_sums, extended_baum_welch
from senone.sequence.criteria import Criterion
from senone.sequence.settings import BaumWelchSettings
from senone.sums import Sums

FORMS = ["spherical", "diagonal", "full"]


def random_mixtures(num_senones, form, random):
    count, factors = 2 * num_senones, random.normal(size=(2 * num_senones, 3, 8))
    covariances = {
        "spherical": random.uniform(0.5, 2, (count, 1)).repeat(3, axis=1),
        "diagonal": random.uniform(0.5, 2, (count, 3)),
        "full": factors @ factors.transpose(0, 2, 1) / 8,
    }[form]
    arrays = random.dirichlet([5, 5], num_senones).ravel(), random.normal(size=(count, 3)), covariances
    return Mixtures(Gaussians(np.arange(0, count + 1, 2, dtype="i4"), *(each.astype("f4") for each in arrays)))


def utterances_for(world, mixtures, random):
    return [(frames, world.lattice(frames, mixtures)) for frames in random.normal(size=(8, 15, 3)).astype("f4")]


@pytest.mark.parametrize("form", ["diagonal", "full"])
def test_statistics_are_the_gradient_shared_among_the_gaussians(world, form):
    random, criterion = np.random.default_rng(0), Criterion("bmmi", world.lm_weight, 0.1)
    mixtures = random_mixtures(world.scores.shape[1], form, random)
    frames, lattice = utterances_for(world, mixtures, random)[0]
    densities = [
        np.log(w) + multivariate_normal(m, c).logpdf(frames) for w, m, c in zip(*mixtures.gaussians[1:], strict=True)
    ]
    shares = softmax(np.transpose(densities).reshape(len(frames), -1, 2), axis=2).reshape(len(frames), -1)
    verdict = criterion(lattice, mixtures.scores(frames)[lattice.rows, lattice.senones])
    gradient = np.zeros((len(frames), world.scores.shape[1]))
    gradient[lattice.rows, lattice.senones] = verdict.gradient
    weights = shares * gradient[:, rows_of(mixtures.gaussians.offsets)]

    sums = discriminative_sums(mixtures, [(frames, lattice)], criterion)
    assert sums["objective"] == pytest.approx(verdict.objective, abs=0.01)
    np.testing.assert_allclose(sums["counts"], np.maximum([weights, -weights], 0).sum(axis=1), atol=0.01)
    np.testing.assert_allclose(sums["moments"][:, :3], weights.T @ frames, atol=0.01)


@pytest.mark.parametrize("name", ["bmmi", "smbr"])
@pytest.mark.parametrize("form", FORMS)
def test_each_iteration_raises_the_objective_and_keeps_the_form_of_the_covariances(world, form, name):
    random, criterion = np.random.default_rng(1), Criterion(name, world.lm_weight, 0.1)
    mixtures = prior = random_mixtures(world.scores.shape[1], form, random)
    utterances, objectives = utterances_for(world, mixtures, random), []
    for _ in range(4):
        sums = discriminative_sums(mixtures, utterances, criterion)
        objectives.append(float(sums["objective"]))
        mixtures = extended_baum_welch(mixtures, sums, prior, BaumWelchSettings(prior_frames=0))
    assert (np.diff(objectives) > 0).all()
    _, weights, _, covariances = mixtures.gaussians
    np.testing.assert_allclose(weights.reshape(-1, 2).sum(axis=1), 1, atol=1e-6)
    assert covariances.shape == prior.gaussians.covariances.shape
    assert (np.linalg.eigvalsh(covariances) if form == "full" else covariances).min() > 0
    assert (np.ptp(mixtures.variances, axis=1) == 0).all() == (form == "spherical")


def test_the_update_is_the_published_one():
    def single(mean, variance):
        return Mixtures(Gaussians(np.array([0, 1], "i4"), *(np.array(x, "f4") for x in ([1], [[mean]], [[variance]]))))

    # The numerator has 30 frames of mean 1 and variance 2, and the denominator 20 of mean -1 and variance 1.
    sums = Sums.of(counts=[[30], [20]], moments=[[30 + 20, 30 * 3 - 20 * 2]])
    updated = extended_baum_welch(single(0.5, 2), sums, single(0, 1), BaumWelchSettings(damping=3, prior_frames=10))
    count = 30 - 20 + 10 + 60
    mean = (50 + 10 * 0 + 60 * 0.5) / count
    assert updated.gaussians.means[0, 0] == pytest.approx(mean)
    assert updated.variances[0, 0] == pytest.approx(max((50 + 10 * 1 + 60 * 2.25) / count - mean**2, 1))


@pytest.mark.parametrize("form", FORMS)
def test_gaussians_that_saw_nothing_stay_as_they_are(form):
    mixtures = random_mixtures(3, form, np.random.default_rng(2))
    nothing = discriminative_sums(mixtures, [], Criterion("bmmi", 1))
    updated = extended_baum_welch(mixtures, nothing, mixtures, BaumWelchSettings())
    for before, after in zip(mixtures.gaussians, updated.gaussians, strict=True):
        np.testing.assert_allclose(after, before, atol=1e-5)
