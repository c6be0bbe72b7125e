import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from pydantic import ValidationError

from senone.errors import InputError
from senone.neural.device import can_drive, choose_device
from senone.neural.network import Architecture, Network
from senone.neural.scorer import NetworkScorer
from senone.neural.settings import DnnSettings, TdnnSettings

PEDDINTI = TdnnSettings().contexts
WAIBEL = ((-1, 0, 1), (-2, -1, 0, 1, 2))
contexts = st.lists(st.sets(st.integers(-6, 6), min_size=1, max_size=4).map(sorted), min_size=1, max_size=4)


def random_network(contexts, width=8):
    architecture = Architecture(
        input_dim=5, num_targets=7, contexts=contexts, width=width, activation="tanh", batch_norm=True
    )
    network, random = Network(architecture).eval(), torch.Generator().manual_seed(0)
    for parameter in network.parameters():
        parameter.data.normal_(0, 0.4, generator=random)
    return network


def by_definition(network, frames, time, depth):
    """The output of one layer at one time, by recursion over its offsets."""
    if depth < 0:
        return frames[time]
    offsets, layer = network.architecture.contexts[depth], network.layers[depth]
    below = torch.stack([by_definition(network, frames, time + offset, depth - 1) for offset in offsets])
    return network.norms[depth](torch.tanh((layer.weight * below).sum(dim=(1, 2)) + layer.bias)[None])[0]


@settings(derandomize=True, deadline=None, max_examples=40)
@given(contexts | st.sampled_from([PEDDINTI, WAIBEL]), st.integers(1, 4), st.integers(1, 8))
def test_outputs_and_gradients_follow_the_definition_at_any_step(contexts, step, times):
    network = random_network(contexts)
    before, after = network.context
    frames = torch.randn(2, before + times + after, 5, generator=torch.Generator().manual_seed(1))
    hidden = [by_definition(network, frames[1], before + time, len(contexts) - 1) for time in range(0, times, step)]
    expected = torch.stack(hidden) @ network.output.weight[:, 0].T + network.output.bias
    actual = network(frames, step)[1]
    torch.testing.assert_close(actual, expected, atol=1e-4, rtol=1e-4)
    gradients = [torch.autograd.grad(out.square().sum(), list(network.parameters())) for out in (actual, expected)]
    torch.testing.assert_close(*gradients, atol=1e-3, rtol=1e-3)


def test_sub_sampling_skips_two_frames_in_three_in_every_layer():
    network, computed = random_network(PEDDINTI), []
    for layer in network.layers:
        layer.register_forward_hook(lambda _layer, _inputs, output: computed.append(output.shape[1]))
    network(torch.zeros(1, 13 + 300 + 9, 5), step=3)
    assert network.context == (13, 9)
    assert computed == [106, 105, 103, 100, 100]


def test_the_default_dnn_sees_21_frames():
    assert random_network(DnnSettings().layer_contexts()).context == (10, 10)


@pytest.mark.parametrize("length", [1, 33, 2500])
def test_scores_are_posteriors_over_priors_however_long_the_input(length):
    network, priors = random_network(PEDDINTI, width=32), np.arange(1, 8) / 28
    frames = np.random.default_rng(0).normal(size=(length, 5))
    whole = network(torch.tensor(np.pad(frames, (network.context, (0, 0)), mode="edge")).float()[None])[0]
    scores = NetworkScorer(network, np.log(priors)).scores(frames)
    assert scores.dtype == np.float32
    np.testing.assert_allclose(scores, whole.log_softmax(dim=1).detach().numpy() - np.log(priors), atol=1e-4)


def test_no_frames_give_no_scores():
    assert NetworkScorer(random_network(WAIBEL), np.zeros(7)).scores(np.zeros((0, 5))).shape == (0, 7)


def test_a_saved_scorer_can_be_moved(tmp_path):
    scorer = NetworkScorer(random_network(WAIBEL), np.log(np.arange(1, 8) / 28))
    scorer.save(tmp_path / "here")
    loaded = NetworkScorer.load((tmp_path / "here").rename(tmp_path / "there"))
    frames = np.random.default_rng(0).normal(size=(20, 5))
    np.testing.assert_array_equal(loaded.scores(frames), scorer.scores(frames))
    assert loaded.num_parameters == (15 + 1 + 2) * 8 + (40 + 1 + 2) * 8 + (8 + 1) * 7


@pytest.mark.parametrize(
    ("name", "damage"),
    [
        ("network.safetensors", lambda content: content[:-10]),
        ("network.json", lambda content: content.replace(b'"version":1', b'"version":2')),
    ],
)
def test_an_unreadable_file_is_named(tmp_path, name, damage):
    NetworkScorer(random_network(WAIBEL), np.zeros(7)).save(tmp_path)
    (tmp_path / name).write_bytes(damage((tmp_path / name).read_bytes()))
    with pytest.raises(InputError, match=name):
        NetworkScorer.load(tmp_path)


@pytest.mark.parametrize(
    ("kind", "options"),
    [
        (TdnnSettings, {"contexts": []}),
        (TdnnSettings, {"contexts": [[0], []]}),
        (TdnnSettings, {"contexts": [[1, 1]]}),
        (TdnnSettings, {"contexts": [[-5000, 0]]}),
        (DnnSettings, {"spliced_frames": 20}),
    ],
)
def test_impossible_contexts_are_refused(kind, options):
    with pytest.raises(ValidationError):
        kind(**options)


@pytest.mark.parametrize(
    ("capability", "drives"), [((7, 5), True), ((8, 9), True), ((9, 0), False), ((12, 0), False), ((3, 5), False)]
)
def test_which_gpus_the_pinned_torch_drives(capability, drives):
    assert can_drive(["sm_37", "sm_50", "sm_60", "sm_70", "sm_75", "sm_80", "sm_86"], capability) == drives


@pytest.mark.skipif(torch.cuda.is_available(), reason="this machine has a GPU")
def test_without_a_gpu_auto_takes_the_cpu_and_cuda_is_refused():
    assert choose_device("auto").type == "cpu"
    with pytest.raises(InputError, match="finds no GPU"):
        choose_device("cuda")
