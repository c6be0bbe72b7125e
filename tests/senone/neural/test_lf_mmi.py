import itertools
import os
from collections import Counter

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from senone.arrays import rows_of
from senone.hmm.alignment import NO_RUNS, Alignment
from senone.hmm.tree import LEFT, RIGHT, Tree
from senone.neural.denominator import build_denominator
from senone.neural.examples import Example, Tape
from senone.neural.lf_mmi import LEAK, SKIP, DenominatorSums, LatticeFreeMmi
from senone.search.phone_ngram import phone_ngram

# Four phones, of which one asks about its left neighbour and one about its right.
TREE = Tree(
    np.array([[~0], [~1], [0], [1]], "i4"),
    np.array([LEFT, RIGHT], "i4"),
    np.array([[1, 0, 0, 1], [1, 0, 1, 0]], bool),
    np.array([[~2, ~4], [~3, ~5]], "i4"),
)
PRIORS = np.log(np.arange(1, 7) / 21)
sentences = st.lists(st.lists(st.sampled_from([0, 4, 8, 9, 15]), min_size=1, max_size=8), min_size=1, max_size=6)


def aligned(sentences, durations=lambda count: [3] * count):
    rows = [np.column_stack([each, [0] * len(each), durations(len(each))]) for each in sentences]
    return Alignment.of([NO_RUNS, *rows])


def problem(seed, tolerance=4):
    """A denominator, and a batch of two chunks with its logits. The chunks cross from one utterance to another."""
    random = np.random.default_rng(seed)
    alignment = aligned(random.choice([0, 4, 8, 9, 15], (5, 4)), lambda count: random.integers(1, 6, count))
    senones = alignment.senones(TREE)
    spans = [slice(*pair) for pair in itertools.pairwise(alignment.offsets[1:])]
    examples = [
        Example("", np.zeros((alignment.durations[s].sum(), 1)), senones[s], alignment.durations[s]) for s in spans
    ]
    tape = Tape(examples, (2, 2), 5, 3, tolerance)
    logits = torch.tensor(random.normal(0, 2, (2, 5, 6)), dtype=torch.float32, requires_grad=True)
    return build_denominator(alignment, TREE, 3), tape, next(tape.shuffled(2, 0.3, random)), logits


def ngram_of(sentences, order):
    alignment = aligned(sentences)
    return phone_ngram(alignment.phones, alignment.offsets, order)


def cost_in(graph, phones):
    state, total, sources = 0, 0, rows_of(graph.arc_offsets)
    for phone in phones:
        (arc,) = np.flatnonzero((sources == state) & (graph.arc_phones == phone))
        state, total = graph.arc_targets[arc], total + graph.arc_costs[arc]
    return total + graph.final_costs[state]


@settings(derandomize=True, deadline=None, max_examples=40)
@given(sentences, st.integers(2, 5))
def test_the_phone_model_gives_relative_frequencies(sentences, order):
    graph = ngram_of(sentences, order)
    marked = [("start", *each, "end") for each in sentences]
    events = [[(each[max(0, n - order + 1) : n], each[n]) for n in range(1, len(each))] for each in marked]
    counts = Counter(itertools.chain(*events))
    totals = Counter(history for history, _ in counts.elements())
    for sentence, own in zip(sentences, events, strict=True):
        expected = -sum(np.log(counts[event] / totals[event[0]]) for event in own)
        assert cost_in(graph, sentence) == pytest.approx(expected, abs=1e-4)


@settings(derandomize=True, deadline=None, max_examples=40)
@given(sentences, st.integers(2, 5), st.integers(0, 6))
def test_with_few_histories_it_still_sums_to_one_and_has_every_sentence(sentences, order, most):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("senone.search.phone_ngram._MOST_HISTORIES", most)
        graph = ngram_of(sentences, order)
    size = len(graph.final_costs)
    assert size <= 1 + 5 + most
    leaving = np.bincount(rows_of(graph.arc_offsets), np.exp(-graph.arc_costs), size)
    np.testing.assert_allclose(leaving + np.exp(-graph.final_costs), 1, atol=1e-5)
    assert all(np.isfinite(cost_in(graph, sentence)) for sentence in sentences)


def loss_by_definition(denominator, tape, batch, logits, cross_entropy):
    """Dense products for the denominator, and every path for the numerator, differentiated by autograd."""
    real = torch.from_numpy(batch.real)
    log_posteriors = logits.double().log_softmax(dim=2)
    likelihoods = ((log_posteriors - torch.from_numpy(PRIORS)) * real[:, :, None]).exp()
    initial = torch.tensor(denominator.initial).double()
    steps, loss = torch.tensor(denominator.steps.toarray()) + LEAK * initial, 0
    for chunk, frames in enumerate(likelihoods):
        alphas = initial * frames[0, denominator.senones.tolist()]
        for frame in frames[1:]:
            alphas = alphas @ steps * frame[denominator.senones.tolist()]
        paths = np.array(list(itertools.product(*map(range, batch.earliest[chunk], batch.latest[chunk] + 1))))
        paths = paths[(np.diff(paths) >= 0).all(axis=1)]
        senones, times = torch.from_numpy(tape.senones.take(paths, mode="wrap")), torch.arange(len(frames))
        weights = torch.from_numpy(SKIP ** np.maximum(np.diff(paths) - 1, 0).sum(axis=1))
        weights = weights * frames[times, senones].prod(dim=1)
        entropies = -(log_posteriors[chunk, times, senones] * real[chunk]).sum(dim=1)
        loss += (alphas.sum() / weights.sum()).log() + cross_entropy * (weights / weights.sum()).detach() @ entropies
    return loss


@pytest.mark.parametrize("seed", range(6))
def test_the_loss_and_its_gradient_follow_the_definition(seed):
    denominator, tape, batch, logits = problem(seed, tolerance=seed)
    actual = LatticeFreeMmi(denominator, PRIORS, 0.3)(logits, batch, tape.senones)
    expected = loss_by_definition(denominator, tape, batch, logits, 0.3)
    assert actual.item() == pytest.approx(expected.item(), abs=1e-3)
    torch.testing.assert_close(*(torch.autograd.grad(each, logits) for each in (actual, expected)), atol=1e-4, rtol=0)


def test_the_gradient_agrees_with_finite_differences():
    denominator, tape, batch, logits = problem(0)
    loss = LatticeFreeMmi(denominator, PRIORS, 0)
    (gradient,) = torch.autograd.grad(loss(logits, batch, tape.senones), logits)
    nudges = 0.02 * torch.eye(logits.numel()).view(-1, *logits.shape)
    slopes = [(loss(logits + n, batch, tape.senones) - loss(logits - n, batch, tape.senones)) / 0.04 for n in nudges]
    assert gradient.abs().max() > 0.3
    torch.testing.assert_close(torch.stack(slopes), gradient.flatten(), atol=2e-3, rtol=0)


def total_by_k2(k2, initial, steps, senones, scores):
    """The log total of (times, senones) scores in an HMM whose states emit and may all end it."""
    end = len(senones) + 1
    arcs = [(0, state + 1, senones[state], weight) for state, weight in enumerate(initial) if weight]
    for source, row in enumerate(steps, 1):
        arcs += [(source, state + 1, senones[state], weight) for state, weight in enumerate(row) if weight]
        arcs.append((source, end, -1, 1))
    fsa = k2.Fsa.from_str("".join(f"{a} {b} {label} {np.log(weight)}\n" for a, b, label, weight in arcs) + str(end))
    dense = k2.DenseFsaVec(scores[None], torch.tensor([[0, 0, len(scores)]], dtype=torch.int32))
    lattice = k2.intersect_dense(k2.create_fsa_vec([k2.arc_sort(fsa)]), dense, output_beam=1000)
    return lattice.get_tot_scores(log_semiring=True, use_double_scores=True)[0]


@pytest.mark.parametrize("seed", range(3))
def test_the_loss_and_its_gradient_agree_with_k2(seed):
    k2 = __import__("k2") if os.environ.get("SENONE_REQUIRE_K2") else pytest.importorskip("k2")
    denominator, tape, batch, logits = problem(seed)
    senones, steps, initial = denominator
    expected = 0
    for chunk, scores in enumerate((logits - torch.tensor(PRIORS).float()) * torch.tensor(batch.real)[:, :, None]):
        expected += total_by_k2(k2, initial, steps.toarray() + LEAK * initial, senones, scores)
        # The numerator has a state for each run that each time allows.
        spans = zip(batch.earliest[chunk], batch.latest[chunk], strict=True)
        times, runs = np.array([(t, run) for t, (a, b) in enumerate(spans) for run in range(a, b + 1)]).T
        gaps = runs - runs[:, None]
        moves = (times == times[:, None] + 1) * (gaps >= 0) * SKIP ** np.maximum(gaps - 1, 0)
        expected -= total_by_k2(k2, 1.0 * (times == 0), moves, tape.senones.take(runs, mode="wrap"), scores)
    actual = LatticeFreeMmi(denominator, PRIORS, 0)(logits, batch, tape.senones)
    assert actual.item() == pytest.approx(expected.item(), abs=1e-3)
    torch.testing.assert_close(*(torch.autograd.grad(each, logits) for each in (actual, expected)), atol=1e-4, rtol=0)


def test_long_and_extreme_scores_stay_finite():
    likelihoods = (12 * torch.randn(400, 6, 3, generator=torch.Generator().manual_seed(0))).softmax(dim=1) + 1e-12
    totals, posteriors = DenominatorSums(problem(0)[0], 6, torch.device("cpu"))(likelihoods)
    assert totals.isfinite().all()
    torch.testing.assert_close(posteriors.sum(dim=1), torch.ones(400, 3), atol=1e-3, rtol=0)


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")
def test_a_gpu_agrees_with_the_cpu():
    denominator, tape, batch, logits = problem(0)
    losses = [LatticeFreeMmi(denominator, PRIORS, 0.1)(each, batch, tape.senones) for each in (logits, logits.cuda())]
    torch.testing.assert_close(*(torch.autograd.grad(each, logits) for each in losses), atol=1e-4, rtol=0)
