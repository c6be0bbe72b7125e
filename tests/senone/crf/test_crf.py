"""The CRF against a listing of every path, scored by its definition."""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.special import logsumexp

from senone.arrays import offsets_of
from senone.crf import model
from senone.crf.likelihood import Labelled, likelihood_sums, log_partition
from senone.crf.model import LATER, REACH, Weights, boundary_features, choose_pairs, label_scores, make_hmm
from senone.crf.scorer import CrfScorer
from senone.crf.settings import CrfSettings
from senone.crf.training import fit_weights, survey_sums
from senone.hmm.alignment import Alignment
from senone.hmm.phones import POSITIONS
from senone.hmm.tree import senones_of
from senone.language.acceptor import WordAcceptor
from senone.language.lexicon import Pronunciation
from senone.search.aligner import align
from senone.search.graph import build_graph
from senone.search.pronunciations import compile_lexicon

PHONES = ("SIL", "SPN", "a", "b")
BASES, DIMENSION = len(PHONES), 2
quick = settings(derandomize=True, deadline=None, max_examples=12)


def paths(length):
    """Each is a tuple of (base, frames)."""
    if not length:
        yield ()
    for frames in range(2, length + 1):
        yield from (((base, frames), *rest) for rest in paths(length - frames) for base in range(BASES))


@dataclass
class Crf:
    weights: Weights
    pairs: np.ndarray

    @classmethod
    def draw(cls, random, transitions):
        pairs = choose_pairs(random.integers(3, size=(BASES, BASES)))
        shapes = (DIMENSION, BASES), *[(2 * DIMENSION * transitions, BASES)] * 2, 2 * BASES + len(pairs)
        return cls(Weights(*(random.normal(size=shape) for shape in shapes)), pairs)

    def entry(self, left, base):
        pairs = self.pairs.tolist()
        return 2 * BASES + pairs.index([left, base]) if [left, base] in pairs else 2 * base

    def features(self, frames, path):
        """The path's total of each weight's feature."""
        totals, start, left = Weights(*map(np.zeros_like, self.weights)), 0, 0
        for base, length in path:
            totals.state[:, base] += frames[start : start + length].sum(axis=0)
            totals.biases[self.entry(left, base)] += 1
            totals.biases[2 * base + 1] += length - 1
            if len(totals.enter):
                around = frames.take([start - REACH, start + REACH - 1], axis=0, mode="clip").ravel()
                around = np.sign(around) * np.abs(around) ** 0.25
                totals.enter[:, base] += around
                totals.leave[:, left] += around * (start > 0)
            start, left = start + length, base
        return flat(totals)


def flat(arrays):
    return np.concatenate([each.ravel() for each in arrays])


def labelled(utterances, chosen):
    runs = [np.array([(base * POSITIONS, 0, frames) for base, frames in path]) for path in chosen]
    return Labelled.of(np.concatenate(utterances), Alignment.of(runs))


@quick
@given(st.integers(0, 10**6), st.booleans(), st.lists(st.integers(2, 7), min_size=1, max_size=3))
def test_the_partition_function_and_the_gradient_agree_with_brute_force(seed, transitions, lengths):
    random = np.random.default_rng(seed)
    crf, utterances = Crf.draw(random, transitions), [random.normal(size=(length, DIMENSION)) for length in lengths]
    chosen, log_total, likelihood, gradient = [], 0, 0, 0
    for frames in utterances:
        every = list(paths(len(frames)))
        features, pick = np.array([crf.features(frames, path) for path in every]), random.integers(len(every))
        scores = features @ flat(crf.weights)
        chosen.append(every[pick])
        log_total += logsumexp(scores)
        likelihood += scores[pick] - logsumexp(scores)
        gradient += features[pick] - np.exp(scores - logsumexp(scores)) @ features

    frames, offsets = np.concatenate(utterances), offsets_of(lengths)
    scores = label_scores(crf.weights, frames, boundary_features(frames, offsets, transitions), offsets)
    scores[:, LATER] += crf.weights.biases[1 : 2 * BASES : 2]
    changes = np.array([[crf.weights.biases[crf.entry(left, base)] for base in range(BASES)] for left in range(BASES)])
    assert log_partition(scores, changes, offsets)[0] == pytest.approx(log_total, abs=1e-9)
    sums = likelihood_sums(labelled(utterances, chosen), np.eye(DIMENSION), crf.weights, crf.pairs)
    assert sums["likelihood"] == pytest.approx(likelihood, abs=1e-5)  # Sums are in fixed point.
    np.testing.assert_allclose(flat(sums[name] for name in Weights._fields), gradient, atol=1e-5)


@quick
@given(st.integers(0, 10**6), st.booleans(), st.integers(2, 8))
def test_the_search_finds_the_best_path_of_the_model_that_is_trained(seed, transitions, length):
    random = np.random.default_rng(seed)
    crf, frames = Crf.draw(random, transitions), random.normal(size=(length, DIMENSION)).astype("f4")
    hmm, words = make_hmm(PHONES, crf.pairs), ("<eps>", *PHONES)
    lexicon = compile_lexicon({phone: (Pronunciation((phone,)),) for phone in PHONES}, words, PHONES)
    lexicon = lexicon._replace(silence_first=1e-30, silence_after=np.full(BASES, 1e-30))  # Silence is a word here.
    arrays = [0], [0, BASES], [0] * BASES, range(1, BASES + 1), [0] * BASES, [0]
    loop = WordAcceptor(*map(np.array, arrays, ("i4", "i8", "i4", "i4", "f4", "f4")))
    scorer = CrfScorer(Weights(*(each.astype("f4") for each in crf.weights)), crf.pairs, phone_bonus=0.5)

    found = align(build_graph(loop, lexicon, hmm.tree), hmm, scorer, frames, np.array([0, length]), 1000)

    score, best = max((crf.features(frames, path) @ flat(crf.weights) + len(path) / 2, path) for path in paths(length))
    _, phones, _, durations = found.whole_phones()
    assert tuple(zip(phones // POSITIONS, durations, strict=True)) == best
    along = scorer.scores(frames)[np.arange(length), found.frame_senones(hmm.tree)]
    assert along.sum() / scorer.scale == pytest.approx(score, abs=1e-4)


def test_a_large_phone_set_keeps_only_its_commonest_pairs():
    counts = np.random.default_rng(0).permutation(200**2).reshape(200, 200)
    pairs = choose_pairs(counts)
    tree = make_hmm(tuple(map(str, range(200))), pairs).tree

    assert tree.num_senones == 400 + model._MAX_PAIRS
    assert counts[tuple(pairs.T)].min() == np.sort(counts[:, 1:], axis=None)[-len(pairs)]
    lefts, bases = np.divmod(np.arange(200**2), 200)
    contexts = np.column_stack([lefts, bases * POSITIONS, 0 * bases, 0 * bases])
    np.testing.assert_array_equal(senones_of(tree, contexts), model.entry_senones(pairs, 200).ravel())


@pytest.mark.parametrize("transitions", [False, True])
def test_training_ends_where_the_penalised_likelihood_is_flat(transitions, tmp_path):
    random = np.random.default_rng(0)
    chosen = [list(zip(random.integers(BASES, size=9), random.integers(2, 9, 9), strict=True)) for _ in range(40)]
    noisy = [np.eye(BASES)[np.repeat(*zip(*path, strict=True))] for path in chosen]
    speech = labelled([(each + random.normal(1, 0.7, each.shape)).astype("f4") for each in noisy], chosen)
    plain, options, steps = np.eye(BASES, dtype="f4"), CrfSettings(iterations=200, l2=3, transition_l2=7), []
    survey = survey_sums(speech, plain, BASES, transitions)
    pairs = choose_pairs(survey["changes"])

    weights = fit_weights(
        lambda each: likelihood_sums(speech, plain, each, pairs), survey, pairs, options, steps.append
    )

    assert len(list(speech.blocks(plain))) > 1
    assert all(later >= earlier for earlier, later in pairwise(steps))
    sums = likelihood_sums(speech, plain, weights, pairs)
    pulls = flat([3 * weights.state, 7 * weights.enter, 7 * weights.leave, 3 * weights.biases])
    np.testing.assert_allclose(flat(sums[name] for name in Weights._fields), pulls, atol=0.5)
    (saved := CrfScorer(weights, pairs, phone_bonus=1, scale=5)).save(tmp_path)
    scorer = CrfScorer.load(tmp_path)
    np.testing.assert_array_equal(scorer.scores(speech.frames), saved.scores(speech.frames))
    assert scorer.scores(speech.frames[:0]).shape == (0, len(weights.biases))


def test_wild_weights_still_give_finite_sums():
    random = np.random.default_rng(0)
    crf = Crf.draw(random, True)
    speech = labelled([random.normal(size=(3000, DIMENSION)).astype("f4")], [[(2, 1500), (3, 1500)]])
    wild = Weights(*(300 * each.astype("f4") for each in crf.weights))

    with np.errstate(invalid="raise", divide="raise", over="raise"):
        sums = likelihood_sums(speech, np.eye(DIMENSION, dtype="f4"), wild, crf.pairs)

    assert -1e8 < sums["likelihood"] < 0
    assert sums["biases"].sum() == pytest.approx(0, abs=0.01)  # Every path has one bias a frame.
