import numpy as np
import pytest
import torch
from scipy.special import logsumexp, softmax

from senone.arrays import rows_of
from senone.sequence.criteria import Criterion
from senone.sequence.lattice import forward_backward


def cell_scores(lattice, table):
    return table[lattice.rows, lattice.senones].astype(float)


@pytest.mark.parametrize("name", ["bmmi", "smbr"])
def test_objectives_and_statistics_agree_with_a_listing_of_every_path(world, name):
    senones, bases, costs, said = world.paths()
    rows = np.arange(len(world.scores))
    scores = world.scores[rows, senones].sum(axis=1) / world.lm_weight - costs
    best = np.where(said, scores, -np.inf).argmax()
    wrong = ((senones != senones[best]) & ((bases > 0) | (bases[best] > 0))).sum(axis=1)
    if name == "bmmi":
        scores += 0.3 * wrong
        objective = scores[best] - logsumexp(scores)
        weights = (np.arange(len(scores)) == best) - softmax(scores)
    else:
        right = len(rows) - wrong
        objective = softmax(scores) @ right
        weights = softmax(scores) * (right - objective)
    expected = np.zeros(world.scores.shape)
    np.add.at(expected, (rows, senones), weights[:, None])

    lattice, found = world.lattice(), np.zeros(world.scores.shape)
    verdict = Criterion(name, world.lm_weight, 0.3)(lattice, cell_scores(lattice, world.scores))
    found[lattice.rows, lattice.senones] = verdict.gradient
    assert lattice.senones[lattice.reference].tolist() == senones[best].tolist()
    assert verdict.objective == pytest.approx(objective, abs=1e-4)
    np.testing.assert_allclose(found, expected, atol=1e-4)


@pytest.mark.parametrize("name", ["bmmi", "smbr"])
def test_gradients_agree_with_finite_differences_in_a_pruned_lattice(world, name):
    table = np.random.default_rng(0).normal(0, 2, (20, world.scores.shape[1])).astype("f4")
    lattice, criterion = world.lattice(table, lattice_beam=3), Criterion(name, world.lm_weight, 0.3)
    scores = cell_scores(lattice, table)
    differences = [
        criterion(lattice, scores + step).objective - criterion(lattice, scores - step).objective
        for step in 1e-5 * np.eye(len(scores))
    ]
    gradient = criterion(lattice, scores).gradient / world.lm_weight
    assert np.abs(gradient).max() > 0.05
    np.testing.assert_allclose(np.array(differences) / 2e-5, gradient, atol=1e-6)


def test_totals_expectations_and_their_gradients_agree_with_k2(world, k2):
    random = np.random.default_rng(0)
    table = random.normal(0, 2, (60, world.scores.shape[1])).astype("f4")
    lattice = world.lattice(table, lattice_beam=6)
    scores, gains = torch.tensor(cell_scores(lattice, table), requires_grad=True), random.random(len(lattice.rows))
    paths = lattice.paths
    order = np.argsort(paths.sources, kind="stable")
    targets = rows_of(paths.offsets)[order]
    cells = paths.cells[targets].astype(np.int64)  # k2 too marks the last arcs with -1.
    fsa = k2.Fsa(torch.tensor(np.column_stack([paths.sources[order], targets, cells, 0 * cells]), dtype=torch.int32))
    fsa = k2.create_fsa_vec([fsa])
    fsa.scores = (torch.cat([scores, torch.zeros(1)])[cells] - torch.tensor(paths.costs[order])).float()
    total = fsa.get_tot_scores(use_double_scores=True, log_semiring=True).sum()
    gain = fsa.get_arc_post(use_double_scores=True, log_semiring=True).exp() @ torch.tensor([*gains, 0])[cells]

    ours = forward_backward(paths, scores.detach().numpy(), gains)
    assert (ours.log_total, ours.gain) == pytest.approx((total.item(), gain.item()), abs=1e-3)
    for theirs, gradient in ((total, ours.occupancies), (gain, ours.slopes)):
        np.testing.assert_allclose(gradient, torch.autograd.grad(theirs, scores, retain_graph=True)[0], atol=1e-4)


def test_the_reference_is_in_the_denominator_however_narrow_the_search(world):
    """With nothing but the reference left alive, it has all the probability and teaches nothing."""
    table = np.random.default_rng(1).normal(0, 8, (30, world.scores.shape[1])).astype("f4")
    lattice = world.lattice(table, beam=2, min_active=1, max_active=2, lattice_beam=0.5)
    criterion = Criterion("bmmi", world.lm_weight, 0.3)
    assert criterion(lattice, cell_scores(lattice, table)).objective < -5
    forced = np.full(len(lattice.rows), -1e4)
    forced[lattice.reference] = 0
    verdict = criterion(lattice, forced)
    assert -np.log(4) < verdict.objective <= 1e-6
    assert verdict.correct == pytest.approx(30)
    np.testing.assert_allclose(verdict.gradient, 0, atol=1e-9)


def test_a_long_utterance_neither_overflows_nor_loses_probability(world):
    table = np.random.default_rng(2).normal(-100, 1, (5000, world.scores.shape[1])).astype("f4")
    lattice = world.lattice(table, lattice_beam=3)
    found = forward_backward(lattice.paths, cell_scores(lattice, table), np.ones(len(lattice.rows)))
    np.testing.assert_allclose(np.bincount(lattice.rows, found.occupancies), 1)
    assert found.gain == pytest.approx(5000)


def test_too_few_frames_for_the_transcript_give_no_lattice(world):
    assert world.lattice(world.scores[: 3 * world.hmm.num_steps - 1]) is None
