"""The SGMM against the full-covariance mixtures that it stands for, written out one Gaussian at a time."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.special import log_softmax, logsumexp

from senone.arrays import offsets_of, rows_of
from senone.gmm.mixtures import Gaussians, Mixtures
from senone.hmm.tree import monophone_tree
from senone.sgmm.accumulate import Frames, shared_sums, state_sums
from senone.sgmm.adaptation import SpeakerSpace
from senone.sgmm.background import background_sums, cluster_gaussians, select, update_background
from senone.sgmm.model import Shared, Subspace, Substates
from senone.sgmm.schedule import plan_iterations
from senone.sgmm.scorer import Description, Sgmm
from senone.sgmm.settings import SgmmSettings
from senone.sgmm.shared import OWN, Priors, update_shared
from senone.sgmm.states import split_substates, update_substates

TREE = monophone_tree(3, 2)
GAUSSIANS, DIMENSION = 5, 4
NO_PRIORS = Priors(1e-3, 1e-3, 1e-3, 1e-3)
quick = settings(derandomize=True, deadline=None, max_examples=10)


def random_subspace(random, phonetic=3, speaker=2, spread=2):
    sizes = random.randint(1, 4, TREE.num_senones)
    roots = 0.3 * random.randn(GAUSSIANS, DIMENSION, DIMENSION)
    means = random.randn(GAUSSIANS, DIMENSION, 1 + phonetic + speaker) * np.r_[spread, [0.5] * (phonetic + speaker)]
    shared = means, 0.5 * random.randn(GAUSSIANS, 1 + phonetic), roots @ roots.transpose(0, 2, 1) + np.eye(DIMENSION)
    weights = np.concatenate([random.dirichlet([5] * size) for size in sizes])
    substates = weights.astype("f4"), random.randn(sizes.sum(), phonetic).astype("f4")
    return Subspace(
        Shared(*(each.astype("f4") for each in shared)), Substates(offsets_of(sizes).astype("i4"), *substates)
    )


def background_of(subspace):
    means, _, covariances = subspace.shared
    weights = np.full(GAUSSIANS, 1 / GAUSSIANS, "f4")
    return Mixtures(Gaussians(np.array([0, GAUSSIANS], "i4"), weights, means[:, :, 0].copy(), 2 * covariances))


def log_normal(deviations, covariances):
    """(..., I, D) to (..., I)"""
    distances = np.einsum("...id,ide,...ie->...i", deviations, np.linalg.inv(covariances.astype("f8")), deviations)
    return -0.5 * (distances + np.linalg.slogdet(2 * np.pi * covariances.astype("f8"))[1])


def expanded(subspace, speakers):
    """(M, I) log-weights and, for the (T, P) speakers, (T, M, I, D) means."""
    (means, projections, _), (_, weights, vectors) = subspace.shared, subspace.substates
    extended = np.column_stack([np.ones(len(vectors)), vectors])
    own, shifts = np.split(means, [extended.shape[1]], axis=2)
    centres = np.einsum("ids,ms->mid", own, extended) + np.einsum("idp,tp->tid", shifts, speakers)[:, None]
    return log_softmax(extended @ projections.T, axis=1) + np.log(weights)[:, None], centres


def densities(subspace, frames, speakers):
    """(T, M, I) weighted log-densities."""
    log_weights, means = expanded(subspace, speakers)
    return log_weights + log_normal(frames[:, None, None] - means, subspace.shared.covariances)


def sample(random, subspace, speakers):
    """A frame for each of the (T, P) speakers, and its senone."""
    log_weights, means = expanded(subspace, speakers)
    chosen = np.sort(random.choice(log_weights.size, len(speakers), p=np.exp(log_softmax(log_weights.ravel()))))
    substates, gaussians = np.divmod(chosen, GAUSSIANS)
    noise = np.linalg.cholesky(subspace.shared.covariances)[gaussians] @ random.randn(len(speakers), DIMENSION, 1)
    frames = means[np.arange(len(speakers)), substates, gaussians] + noise[:, :, 0]
    return frames.astype("f4"), rows_of(subspace.substates.offsets)[substates]


def everything(count):
    return np.tile(np.arange(GAUSSIANS, dtype="i2"), (count, 1))


class Data:
    """Frames from one model, and their exact posteriors under another."""

    def __init__(self, seed, speaker=2, count=1500):
        random = np.random.RandomState(seed)
        self.truth, self.model = (random_subspace(random, speaker=speaker) for _ in range(2))
        self.speakers = random.randn(count, speaker)
        self.frames, senones = sample(random, self.truth, self.speakers)
        self.aligned = Frames(self.model.inputs(self.frames, self.speakers), senones, everything(count))
        own = rows_of(self.model.substates.offsets) == senones[:, None]
        joint = np.where(own[:, :, None], densities(self.model, self.frames, self.speakers), -np.inf)
        self.likelihoods = logsumexp(joint, axis=(1, 2))
        self.posteriors = np.exp(joint - self.likelihoods[:, None, None])

    def auxiliary(self, shared=None, substates=None):
        subspace = Subspace(shared or self.model.shared, substates or self.model.substates)
        return (self.posteriors * densities(subspace, self.frames, self.speakers)).sum() / len(self.frames)


@quick
@given(st.integers(0, 1000), st.integers(1, 6), st.integers(0, 3), st.integers(1, 7), st.sampled_from([0, 1, 40, 1100]))
def test_scores_are_those_of_the_expanded_mixtures_over_the_selected_gaussians(seed, phonetic, speaker, most, count):
    random = np.random.RandomState(seed)
    subspace = random_subspace(random, phonetic, speaker)
    sgmm = Sgmm(Description(selected=most, selection_beam=4), background_of(subspace), subspace)
    frames, speakers = 2 * random.randn(count, DIMENSION).astype("f4"), random.randn(count, speaker).astype("f4")
    _, _, means, covariances = sgmm.background.gaussians
    fits = log_normal(frames[:, None] - means, covariances)
    selected = ((-fits).argsort().argsort() < most) & (fits >= fits.max(axis=1, keepdims=True) - 4)
    for given_, vectors in ((np.hstack([frames, speakers]), speakers), (frames, 0 * speakers)):
        substates = logsumexp(np.where(selected[:, None], densities(subspace, frames, vectors), -np.inf), axis=2)
        senones = np.logaddexp.reduceat(substates, subspace.substates.offsets[:-1], axis=1)
        np.testing.assert_allclose(sgmm.scores(given_), senones, atol=2e-3)


def test_a_frame_far_from_every_gaussian_has_finite_scores():
    subspace = random_subspace(np.random.RandomState(0))
    sgmm = Sgmm(Description(selected=3, selection_beam=8), background_of(subspace), subspace)
    assert np.isfinite(sgmm.scores(np.full((2, DIMENSION), 300, "f4"))).all()


@pytest.mark.parametrize("sums", [state_sums, shared_sums])
def test_counts_and_likelihood_are_those_of_the_exact_posteriors(sums):
    data = Data(0)
    found = sums(data.model, data.aligned, 2)
    np.testing.assert_allclose(found["counts"] / 2, data.posteriors.sum(axis=0), rtol=0.01, atol=0.15)
    assert found["likelihood"] / 2 == pytest.approx(data.likelihoods.sum(), rel=1e-3)


@quick
@given(st.integers(0, 1000), st.integers(0, 2))
def test_each_update_raises_the_auxiliary_function(seed, speaker):
    data = Data(seed, speaker)
    old, before = data.model, data.auxiliary()
    shared = update_shared(old, shared_sums(old, data.aligned), None, NO_PRIORS)
    means = data.auxiliary(old.shared._replace(means=shared.means))
    assert before < means < data.auxiliary(shared._replace(weights=old.shared.weights)) < data.auxiliary(shared)
    substates = update_substates(old, state_sums(old, data.aligned), TREE, prior_frames=1e-3)
    vectors = data.auxiliary(substates=substates._replace(weights=old.substates.weights))
    assert before < vectors < data.auxiliary(substates=substates) + 1e-3


def test_means_and_covariances_reach_the_maximum_of_the_auxiliary_function():
    data, random = Data(1), np.random.RandomState(0)
    best = update_shared(data.model, shared_sums(data.model, data.aligned), None, NO_PRIORS)
    for name in ("means", "covariances") * 3:
        step = 0.03 * random.randn(*getattr(best, name).shape).astype("f4")
        step = step + step.transpose(0, 2, 1) if name == "covariances" else step
        nearby = [best._replace(**{name: getattr(best, name) + sign * step}) for sign in (1, -1)]
        assert max(map(data.auxiliary, nearby)) < data.auxiliary(best)


def test_training_comes_close_to_the_model_that_made_the_frames():
    data = Data(2, count=6000)
    model, likelihoods = data.model, []
    for _ in range(15):
        sums = shared_sums(model, data.aligned)
        model = Subspace(update_shared(model, sums, None, Priors(1, 1, 1, 1)), model.substates)
        model = Subspace(model.shared, update_substates(model, state_sums(model, data.aligned), TREE, 1))
        likelihoods.append(sums["likelihood"] / 6000)
    assert (np.diff(likelihoods) > 0).all()
    assert likelihoods[-1] > state_sums(data.truth, data.aligned)["likelihood"] / 6000 - 0.15


@pytest.mark.parametrize("borrowed", [False, True])
def test_a_gaussian_and_a_senone_without_frames_stay_usable(borrowed):
    data = Data(3)
    rows = data.aligned.senones > 0
    frames = Frames(data.aligned.inputs[rows], data.aligned.senones[rows], data.aligned.selection[rows, 1:])
    shared = update_shared(data.model, shared_sums(data.model, frames), data.truth.shared if borrowed else None, OWN)
    substates = update_substates(data.model, state_sums(data.model, frames), TREE)
    assert np.isfinite(Subspace(shared, substates).normalisers).all()
    if borrowed:
        np.testing.assert_allclose(shared.means[0], data.truth.shared.means[0], atol=1e-4)
        np.testing.assert_allclose(shared.covariances[0], data.truth.shared.covariances[0], atol=1e-4)


def test_splitting_keeps_each_senones_weight_and_average_vector():
    data = Data(4, count=4000)
    old = data.model.substates
    new = split_substates(data.model, old, state_sums(data.model, data.aligned), TREE, 3 * len(old.weights))
    assert len(old.weights) < len(np.unique(new.vectors, axis=0)) == len(new.weights) <= 2 * len(old.weights)
    before, after = (np.add.reduceat(each.weights[:, None] * each.vectors, each.offsets[:-1]) for each in (old, new))
    np.testing.assert_allclose(after, before, atol=1e-5)
    np.testing.assert_allclose(np.add.reduceat(new.weights, new.offsets[:-1]), 1, atol=1e-5)


@quick
@given(st.integers(0, 1000))
def test_a_planted_speaker_vector_is_recovered_and_shrinks_with_little_speech(seed):
    random = np.random.RandomState(seed)
    subspace, planted = random_subspace(random, spread=6), np.array([0.8, -0.6])
    frames, senones = sample(random, subspace, np.tile(planted, (5000, 1)))

    def estimate(rows):
        return SpeakerSpace(subspace).estimate(frames[rows], senones[rows], everything(5000)[rows])

    np.testing.assert_allclose(estimate(slice(None)), planted, atol=0.12)
    assert 0 == np.linalg.norm(estimate(slice(0))) < np.linalg.norm(estimate(slice(None, None, 500))) < 0.3


def test_the_background_model_finds_correlated_clusters():
    random, centres = np.random.RandomState(0), np.array([[-8.0, 0], [8, 0]])
    frames = (np.repeat(centres, 4000, axis=0) + random.randn(8000, 2) @ [[1, 1], [0, 1]]).astype("f4")
    guide = Mixtures(Gaussians(np.arange(41, dtype="i4"), np.ones(40, "f4"), frames[::200], np.ones((40, 2), "f4")))
    background = cluster_gaussians(guide, 2)
    background = update_background(background, background_sums(background, frames))
    order = background.gaussians.means[:, 0].argsort()
    np.testing.assert_allclose(background.gaussians.means[order], centres, atol=0.1)
    np.testing.assert_allclose(background.gaussians.covariances, [[[1, 1], [1, 2]]] * 2, atol=0.15)
    assert select(background, frames[[0, -1]], 2, 8).tolist() == [[order[0], -1], [order[1], -1]]


@settings(derandomize=True, deadline=None)
@given(st.integers(2, 60), st.booleans(), st.booleans())
def test_a_plan_trains_all_that_it_should_and_ends_on_all_frames(iterations, borrowed, learns):
    plan = plan_iterations(SgmmSettings(iterations=iterations, update_shared=learns), 10, 50, borrowed)
    assert len(plan) == iterations and plan[0].shared != borrowed
    assert (plan[-1].stride, plan[-1].substates) == (1, 0)
    assert not all(each.shared for each in plan)
    if iterations > 3:
        assert max(each.substates for each in plan) == 50
        assert any(each.shared for each in plan) == (learns or not borrowed)
