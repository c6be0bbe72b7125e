import numpy as np
import pytest
import torch

from senone.errors import InputError
from senone.neural.augmentation import Spectrum
from senone.neural.examples import Example
from senone.neural.hybrid import Material, train_network
from senone.neural.schedule import learning_rate
from senone.neural.settings import BestSettings, ChainSettings, CnnSettings, DnnSettings, LstmSettings, TdnnSettings
from senone.neural.sizes import choose_sizes

STATES, DIM = 6, 9
MEANS = np.random.default_rng(99).normal(size=(STATES, DIM))
SMALL = {"width": 32, "epochs": 4, "batch_targets": 64, "device": "cpu"}
CLASSIC = {"activation": "sigmoid", "optimizer": "sgd", "learning_rate": 1, "weight_decay": 0, "batch_norm": False}


def speech(count, seed=0):
    """Runs of states in so much noise that one frame is not enough to tell them."""
    random = np.random.default_rng(seed)
    runs = (np.repeat(random.integers(STATES, size=8), random.integers(10, 25, 8)) for _ in range(count))
    return [Example(f"u{n}", MEANS[t] + random.normal(0, 2, (len(t), DIM)), t, 1 + 0 * t) for n, t in enumerate(runs)]


def material(examples):
    return Material(examples, STATES, Spectrum(range(1, examples[0].frames.shape[1]), DIM))


def train(settings, folder, examples=None):
    reports = []
    return train_network(settings, material(examples or speech(20)), folder, reports.append), reports


def interrupt(settings, folder, epoch):
    def stop(report):
        if report.epoch == epoch:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        train_network(settings, material(speech(20)), folder, stop)


def assert_same_weights(one, other):
    torch.testing.assert_close(one.network.state_dict(), other.network.state_dict(), atol=0, rtol=0)


def gain_over_one_frame(scorer):
    """Accuracy on new data, less that of the best possible guess from a single frame."""
    examples = speech(10, seed=1)
    frames, targets = np.concatenate([e.frames for e in examples]), np.concatenate([e.senones for e in examples])
    nearest = np.linalg.norm(frames[:, None] - MEANS, axis=2).argmin(axis=1)
    return np.mean(scorer.log_posteriors(frames).argmax(axis=1) == targets) - np.mean(nearest == targets)


@pytest.mark.parametrize(
    "settings",
    [
        TdnnSettings(**SMALL),
        TdnnSettings(**SMALL, contexts=[[-1, 0, 1], [-2, -1, 0, 1, 2]]),
        DnnSettings(**SMALL, layers=2),
        DnnSettings(**SMALL, **CLASSIC, layers=1),
    ],
    ids=["peddinti", "waibel", "dnn", "classic"],
)
def test_networks_use_their_context_on_new_data(settings, tmp_path):
    scorer, reports = train(settings, tmp_path, speech(100))
    assert gain_over_one_frame(scorer) > 0.1
    assert [(report.epoch, report.epochs) for report in reports] == [(1, 4), (2, 4), (3, 4), (4, 4)]
    assert reports[-1].train_loss < reports[0].train_loss


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")
@pytest.mark.parametrize("kind", [TdnnSettings, LstmSettings, ChainSettings])
def test_the_default_device_learns_too(kind, tmp_path):
    scorer, _ = train(kind(**SMALL | {"device": "auto"}), tmp_path, speech(100))
    assert gain_over_one_frame(scorer) > 0.1


@pytest.mark.parametrize(
    "settings",
    [TdnnSettings(**SMALL), DnnSettings(**SMALL, **CLASSIC), CnnSettings(**SMALL)],
    ids=["adamw", "sgd", "muon"],
)
def test_a_resumed_run_gives_the_same_bits(settings, tmp_path):
    unbroken, expected = train(settings, tmp_path / "unbroken")
    interrupt(settings, tmp_path / "broken", epoch=2)
    resumed, reports = train(settings, tmp_path / "broken")
    assert_same_weights(resumed, unbroken)
    assert [report.train_loss for report in reports] == [report.train_loss for report in expected]
    assert len(list((tmp_path / "broken").iterdir())) == 2


def test_finished_epochs_are_replayed_and_not_trained_again(tmp_path):
    first, expected = train(TdnnSettings(**SMALL), tmp_path)
    second, reports = train(TdnnSettings(**SMALL), tmp_path)
    assert reports == expected  # With their timings.
    assert_same_weights(first, second)


@pytest.mark.parametrize("kept_bytes", [0, 100, -1])
def test_a_truncated_checkpoint_is_passed_over(tmp_path, kept_bytes):
    unbroken, expected = train(TdnnSettings(**SMALL), tmp_path)
    newest = max(tmp_path.iterdir())
    newest.write_bytes(newest.read_bytes()[:kept_bytes])
    resumed, reports = train(TdnnSettings(**SMALL), tmp_path)
    assert reports[:3] == expected[:3]
    assert_same_weights(resumed, unbroken)


@pytest.mark.parametrize(("seed", "data_seed"), [(1, 0), (0, 1)])
def test_checkpoints_of_other_settings_or_data_are_not_resumed(tmp_path, seed, data_seed):
    _, old = train(TdnnSettings(**SMALL), tmp_path)
    _, new = train(TdnnSettings(**SMALL, seed=seed), tmp_path, speech(20, data_seed))
    assert new[0].train_loss != old[0].train_loss


@pytest.mark.parametrize("kind", [TdnnSettings, DnnSettings])
def test_one_frame_of_one_column_trains_and_unseen_targets_stay_finite(kind, tmp_path):
    examples = [
        Example("a", np.ones((1, 1)), np.array([2]), np.array([1])),
        Example("b", np.ones((0, 1)), *np.ones((2, 0), int)),
    ]
    scorer, _ = train(kind(**SMALL), tmp_path, examples)
    assert np.isfinite(scorer.scores(np.ones((3, 1)))).all()
    assert np.exp(scorer.log_priors) == pytest.approx(np.array([1, 1, 2, 1, 1, 1]) / 7)


def test_divergence_names_the_learning_rate(tmp_path):
    with pytest.raises(InputError, match="Lower learning_rate"):
        train(DnnSettings(**SMALL, optimizer="sgd", batch_norm=False, learning_rate=1e6), tmp_path)


def test_the_learning_rate_rises_falls_and_halves_when_accuracy_stalls():
    settings = TdnnSettings(learning_rate=1, warm_up=0.1, patience=2)
    assert [learning_rate(settings, progress, []) for progress in (0.05, 0.1, 1)] == pytest.approx([0.5, 1, 0.05])
    histories = [[0.1, 0.2, 0.3], [0.3, 0.2, 0.4], [0.3, 0.2, 0.3], [0.3, 0.2, 0.2, 0.4, 0.4, 0.1]]
    assert [learning_rate(settings, 0.1, history) for history in histories] == [1, 1, 0.5, 0.25]


def test_effort_multiplies_the_work():
    usual, eager = (choose_sizes(BestSettings(effort=effort), 4_000_000, 3) for effort in (1, 8))
    assert eager.width**2 * eager.epochs / (usual.width**2 * usual.epochs) == pytest.approx(8, rel=0.25)


def test_a_network_can_be_trained_further(tmp_path):
    settings, reports = TdnnSettings(**SMALL), []
    first, earlier = train(settings, tmp_path / "first")
    train_network(settings, material(speech(20)), tmp_path / "second", reports.append, first)
    assert reports[0].train_loss < earlier[1].train_loss


def test_sizes_follow_the_data_unless_given():
    small, large = (choose_sizes(TdnnSettings(), frames, 3) for frames in (50_000, 2_000_000))
    assert small.width < large.width
    assert small.batch_chunks < large.batch_chunks
    given = choose_sizes(TdnnSettings(width=50, epochs=3), 2_000_000, 3)
    assert (given.width, given.epochs) == (50, 3)
