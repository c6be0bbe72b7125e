import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from pydantic import ValidationError

from senone.errors import InputError
from senone.neural.device import can_drive, choose_device, mixed_precision
from senone.neural.network import Architecture, Network
from senone.neural.scorer import NetworkScorer
from senone.neural.settings import BlstmSettings, ChainSettings, CnnSettings, DnnSettings, LstmSettings, TdnnSettings

PEDDINTI = TdnnSettings().contexts
WAIBEL = ((-1, 0, 1), (-2, -1, 0, 1, 2))
contexts = st.lists(st.sets(st.integers(-6, 6), min_size=1, max_size=4).map(sorted), min_size=1, max_size=4)


def random_network(contexts, width=8, **layers):
    architecture = Architecture(
        **{"input_dim": 5, "activation": "tanh"} | layers,
        num_targets=7,
        contexts=contexts,
        width=width,
        batch_norm=True,
    )
    network, random = Network(architecture).eval(), torch.Generator().manual_seed(0)
    for parameter in network.parameters():
        parameter.data.normal_(0, min(0.4, 2 / width**0.5), generator=random)
    return network


def by_definition(network, frames, time, depth):
    """The output of one layer at one time, by recursion over its offsets."""
    if depth < 0:
        return frames[time]
    offsets, layer = network.architecture.contexts[depth], network.layers[depth]
    below = torch.stack([by_definition(network, frames, time + offset, depth - 1) for offset in offsets])
    return network.norms[depth](torch.tanh((layer.weight * below).sum(dim=(1, 2)) + layer.bias)[None])[0]


@settings(derandomize=True, deadline=None, max_examples=40)
@given(contexts | st.sampled_from([PEDDINTI, WAIBEL]), st.integers(1, 4), st.integers(1, 8), st.sampled_from([8, 64]))
def test_outputs_and_gradients_follow_the_definition_at_any_step(contexts, step, times, width):
    network = random_network(contexts, width)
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
        layer.register_forward_hook(lambda _layer, _inputs, output: computed.append(len(output)))
    network(torch.zeros(1, 13 + 300 + 9, 5), step=3)
    assert network.context == (13, 9)
    assert computed == [106, 105, 103, 100, 100]


def test_the_default_dnn_sees_21_frames():
    assert random_network(DnnSettings().layout(1).contexts).context == (10, 10)


@pytest.mark.parametrize("length", [1, 33, 2500])
def test_scores_are_posteriors_over_priors_however_long_the_input(length):
    network, priors = random_network(PEDDINTI, width=32), np.arange(1, 8) / 28
    frames = np.random.default_rng(0).normal(size=(length, 5))
    whole = network(torch.tensor(np.pad(frames, (network.context, (0, 0)), mode="edge")).float()[None])[0]
    scores = NetworkScorer(network, np.log(priors)).scores(frames)
    assert scores.dtype == np.float32
    np.testing.assert_allclose(scores, whole.log_softmax(dim=1).detach().numpy() - np.log(priors), atol=1e-4)


def subsampled_network(settings, subsampling):
    layout = settings.layout(subsampling)._asdict()
    channels = 4 * layout.pop("convolutional")
    options = {"input_dim": 14, "bands": (1, 11), "activation": "relu"}
    return random_network(**layout, **options, channels=channels, subsampling=subsampling)


@pytest.mark.parametrize("subsampling", [1, 2, 3])
@pytest.mark.parametrize(
    "settings", [CnnSettings(), LstmSettings(), BlstmSettings(), ChainSettings(), ChainSettings(convolutional=False)]
)
def test_an_output_depends_on_exactly_the_stated_context(settings, subsampling):
    network = subsampled_network(settings, subsampling)
    frames = torch.randn(8, sum(network.context) + 1, 14, generator=torch.Generator().manual_seed(0)).requires_grad_()
    outputs = network(frames)
    assert outputs.shape == (8, 1, 7)
    reached = torch.autograd.grad(outputs.sum(), frames)[0].abs().sum(dim=0)
    assert reached[0].any() and reached[-1].any() and reached.sum(dim=0).all()
    assert network(torch.zeros(2, sum(network.context) + 12, 14)).shape == (2, 12 // subsampling, 7)


def test_the_convolutions_are_those_of_torch():
    layer = subsampled_network(CnnSettings(), 3).convolutions
    frames = torch.randn(23, 2, 14, generator=torch.Generator().manual_seed(0))
    image = torch.nn.functional.pad(frames[:, :, 1:11].transpose(0, 1)[:, None], (2, 4))
    hidden = torch.conv2d(image, layer.first.weight.view(4, 1, 5, 6), layer.first.bias, (3, 2)).relu()
    kernel = layer.second.weight.view(8, 3, 2, 4).permute(0, 3, 1, 2)
    expected = torch.conv2d(hidden, kernel, layer.second.bias, (1, 2)).relu().permute(2, 0, 3, 1).flatten(2)
    torch.testing.assert_close(layer(frames), torch.cat([expected, frames[5:-5:3][:, :, [0, 11, 12, 13]]], dim=2))


@pytest.mark.parametrize("length", [1, 4, 3100])
def test_a_subsampled_row_is_centred_on_its_frames_in_every_block(length):
    network = subsampled_network(ChainSettings(strides=(1, 0, 2)), 3)
    frames, (before, after) = np.random.default_rng(0).normal(size=(length, 14)), network.context
    padded = torch.tensor(np.pad(frames, ((before - 1, after + 1), (0, 0)), mode="edge")).float()
    expected = 2 * network(padded[None])[0].log_softmax(dim=1).detach().numpy()
    np.testing.assert_allclose(NetworkScorer(network, np.zeros(7), scale=2).scores(frames), expected, atol=1e-3)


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


def test_a_gpu_without_bfloat16_trains_in_float32(monkeypatch):
    for name, value in {"is_available": True, "is_bf16_supported": False, "get_device_capability": (7, 5)}.items():
        monkeypatch.setattr(torch.cuda, name, lambda *_, value=value, **__: value)
    with mixed_precision(torch.device("cuda", 99)):
        assert not torch.is_autocast_enabled() and (torch.eye(2) @ torch.eye(2)).dtype == torch.float32


@pytest.mark.parametrize("shape", [{}, {"channels": 4, "bands": (0, 64), "subsampling": 3, "factorised": (1, 2)}])
def test_bfloat16_gives_nearly_the_same_outputs_and_gradients(shape):
    sizes = {"input_dim": 64, "num_targets": 5, "width": 64, "activation": "tanh", "batch_norm": False}
    network = Network(Architecture(**sizes, contexts=((0,),) if shape else ((-1, 0, 1), (-2, 2)), **shape))
    random = torch.Generator().manual_seed(0)
    network.initialise(torch.zeros(5), random)
    network.output.weight.data.normal_(generator=random)
    frames, results = torch.randn(2, 60, 64, generator=random), []
    for enabled in (False, True):
        with torch.autocast("cpu", torch.bfloat16, enabled):
            outputs = network(frames).float()
        results.append([outputs.detach(), *torch.autograd.grad(outputs.square().sum(), network.parameters())])
    for exact, rounded in zip(*results, strict=True):
        assert 0 < (exact - rounded).norm() < 0.15 * exact.norm()
