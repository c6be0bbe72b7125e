import copy

import numpy as np
import pytest
import torch

from senone.neural.augmentation import Spectrum
from senone.neural.network import Architecture, Network
from senone.neural.scorer import NetworkScorer
from senone.neural.settings import AugmentationSettings
from senone.sequence.criteria import Criterion
from senone.sequence.network import Lattices, Noise, Utterance, refine_network
from senone.sequence.settings import RefinementSettings

QUIET = Noise(Spectrum(range(0), 8), AugmentationSettings(time_mask=0), 0)
KINDS = {
    "tdnn": {"contexts": ((-2, 0, 1), (-3, 3))},
    "cnn": {"contexts": ((-3, 0, 3),), "subsampling": 3, "channels": 2, "bands": (0, 8)},
    "blstm": {"contexts": ((-1, 0, 1),), "subsampling": 3, "recurrent": 1, "bidirectional": True},
}


def material(world, kind, lengths):
    num_targets, random = world.scores.shape[1], np.random.default_rng(0)
    plan = Architecture(
        input_dim=8, num_targets=num_targets, width=16, activation="relu", batch_norm=True, **KINDS[kind]
    )
    network, priors, generator = Network(plan), np.log(random.dirichlet(np.full(num_targets, 9))), torch.Generator()
    network.initialise(torch.from_numpy(priors), generator.manual_seed(0))
    network.output.weight.data.normal_(0, 0.1, generator=generator)
    scorer = NetworkScorer(network, priors, plan.subsampling)
    spoken = [random.normal(size=(length, 8)).astype("f4") for length in lengths]
    return scorer, [Utterance(frames, world.lattice(frames, scorer, lattice_beam=4)) for frames in spoken]


def objective(scorer, utterances, criterion):
    """With the scores that decoding would use."""
    return sum(criterion(each, scorer.scores(frames)[each.rows, each.senones]).objective for frames, each in utterances)


@pytest.mark.parametrize("kind", ["tdnn", "cnn"])
def test_a_batch_of_chunks_scores_each_utterance_as_decoding_does(world, kind):
    scorer, utterances = material(world, kind, [20, 700, 31, 400])
    criterion = Criterion("bmmi", world.lm_weight, 0.1)
    course = Lattices(scorer, utterances, criterion, QUIET, RefinementSettings())
    training = copy.deepcopy(scorer.network).train()
    loss, count, _ = course.assess(training, course.batch(utterances), torch.device("cpu"), None)
    assert count == sum(-(-len(frames) // scorer.subsampling) for frames, _ in utterances)
    assert -loss.item() == pytest.approx(objective(scorer, utterances, criterion), rel=1e-4)


@pytest.mark.parametrize("name", ["bmmi", "smbr"])
@pytest.mark.parametrize("smoothing", [0, 0.2])
def test_the_gradient_of_the_logits_agrees_with_finite_differences(world, name, smoothing):
    scorer, utterances = material(world, "cnn", [25, 30])
    settings, lattices = RefinementSettings(frame_smoothing=smoothing), [each.lattice for each in utterances]
    course = Lattices(scorer, utterances, Criterion(name, world.lm_weight, 0.1), QUIET, settings)
    targets = torch.tensor(np.concatenate([each.senones[each.reference] for each in lattices])).long()

    def smoothed(logits):
        cross_entropy = torch.nn.functional.cross_entropy(logits, targets, reduction="sum")
        return (course.loss(logits, lattices).loss + smoothing * 3 / world.lm_weight * cross_entropy).item()

    logits, *directions = torch.tensor(np.random.default_rng(0).normal(size=(6, len(targets), world.scores.shape[1])))
    (gradient,) = torch.autograd.grad(course.loss(logits.requires_grad_(), lattices).loss, logits)
    for direction in directions:
        difference = (smoothed(logits + 1e-6 * direction) - smoothed(logits - 1e-6 * direction)) / 2e-6
        assert (gradient * direction).sum().item() == pytest.approx(difference, abs=1e-5)


@pytest.mark.parametrize(("kind", "name"), [("tdnn", "smbr"), ("blstm", "bmmi")])
def test_training_raises_the_objective_and_keeps_the_statistics_the_priors_and_the_scale(world, tmp_path, kind, name):
    scorer, utterances = material(world, kind, [30] * 7)
    criterion, reports = Criterion(name, world.lm_weight, 0.1), []
    before, statistics = objective(scorer, utterances[1:], criterion), copy.deepcopy(list(scorer.network.buffers()))
    settings = RefinementSettings(epochs=3, learning_rate=0.01, batch_frames=90)
    refined = refine_network(scorer, utterances, criterion, QUIET, settings, tmp_path, reports.append)
    assert objective(refined, utterances[1:], criterion) > before + 1
    assert reports[-1].train_loss < reports[0].train_loss
    assert all(map(torch.equal, refined.network.buffers(), statistics))
    assert refined.scale == scorer.scale
    np.testing.assert_array_equal(refined.log_priors, scorer.log_priors)
