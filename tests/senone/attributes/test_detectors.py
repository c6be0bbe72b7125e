import numpy as np
import pytest
import torch
from scipy.special import softmax

from senone.attributes.detectors import Description, Detectors
from senone.attributes.extras import Observations, extra_columns, file_of_extra, rate, stress
from senone.attributes.training import as_mlp
from senone.errors import InputError
from senone.features.settings import FilterBankSettings
from senone.neural.network import Architecture, Network

FEATURES = FilterBankSettings(mel_bins=4)
CLASSES = {"phone": ("SIL", "SPN", "a", "b"), "voicing": ("no", "yes"), "place": ("front", "mid", "back")}


def network(classes, layers):
    contexts = ((-2, -1, 0, 1, 2),) + ((0,),) * (layers - 1)
    shape = {"input_dim": FEATURES.dimension, "num_targets": classes, "contexts": contexts, "width": 8}
    made, random = Network(Architecture(**shape, activation="relu", batch_norm=True)), np.random.default_rng(classes)
    for name, tensor in made.state_dict().items():
        if tensor.is_floating_point():
            tensor.copy_(torch.from_numpy(random.uniform(0.2 if "var" in name else -0.7, 0.7, tensor.shape)))
    return made.eval()


def detectors_of(networks):
    description = Description(classes=CLASSES, features=FEATURES, columns=FEATURES.dimension)
    return Detectors(description, tuple(map(as_mlp, networks)))


@pytest.mark.parametrize("layers", [1, 3])
def test_numpy_gives_what_torch_does_across_blocks_and_after_saving(layers, tmp_path):
    networks = [network(4, layers), network(5, layers)]
    detectors_of(networks).save(tmp_path)
    detectors = Detectors.load(tmp_path)
    frames = np.random.default_rng(0).normal(size=(5000, FEATURES.dimension)).astype("f4")

    with torch.no_grad():
        padded = torch.from_numpy(np.pad(frames, ((2, 2), (0, 0)), mode="edge"))[None]
        linear = np.hstack([each(padded)[0].numpy() for each in networks])

    raw = np.hstack([softmax(each, axis=1) for each in np.split(linear, [4, 6], axis=1)])
    for form, wanted in {"linear": linear, "raw": raw, "log": np.log(raw)}.items():
        np.testing.assert_allclose(detectors.giving(form, (), FEATURES)(frames), wanted, atol=1e-4)
    assert detectors(frames[:0]).shape == (0, 9)


def test_no_column_looks_beyond_the_context():
    pitched = FEATURES.model_copy(update={"pitch": True})
    detectors = detectors_of([network(4, 2), network(5, 2)]).giving("raw", ("pitch", "rate", "stress"), pitched)
    frames, reach = np.random.default_rng(0).normal(size=(300, pitched.dimension)).astype("f4"), detectors.context

    whole = detectors(frames)

    assert whole.shape == (300, 9 + 3 + 1 + 2)
    np.testing.assert_array_equal(whole[:, 9:12], frames[:, -3:])
    np.testing.assert_allclose(detectors(frames[150 - reach : 151 + reach])[reach], whole[150], atol=1e-5)


def speech(durations, levels=0):
    """Two phones in turn."""
    phones = np.eye(4, dtype="f4")[np.repeat(2 + np.arange(len(durations)) % 2, durations)]
    frames = np.repeat(np.broadcast_to(levels, len(durations)), durations)[:, None] + np.zeros(FEATURES.dimension)
    return Observations(frames, FEATURES, phones)


@pytest.mark.parametrize("frames", [5, 10, 20])
def test_the_rate_counts_phones(frames):
    assert rate(speech([frames] * 40))[20 * frames] == pytest.approx(10 / frames, rel=0.15)


def test_stress_marks_the_long_loud_syllable():
    marks = stress(speech([5] * 20 + [20] + [5] * 20, [0] * 20 + [1] + [0] * 20))

    assert all(100 <= frame < 120 for frame in marks.argmax(axis=0))
    assert (marks[110] > 0.4).all()


def test_an_installed_package_adds_an_extra(tmp_path, monkeypatch):
    (tmp_path / "own_extras.py").write_text("def level(heard):\n    return heard.frames[:, 0]\nshort = lambda _: [1]")
    (info := tmp_path / "own_extras-1.dist-info").mkdir()
    (info / "METADATA").write_text("Name: own-extras\nVersion: 1\n")
    (info / "entry_points.txt").write_text("[senone.crf_extras]\nlevel = own_extras:level\nshort = own_extras:short\n")
    monkeypatch.syspath_prepend(tmp_path)
    heard = speech([2, 1], [3, 4])

    assert extra_columns("level", heard).tolist() == [[3], [3], [4]]
    assert file_of_extra("level") == tmp_path / "own_extras.py"
    with pytest.raises(InputError, match="for each frame"):
        extra_columns("short", heard)
    with pytest.raises(InputError, match="Choose among pitch, stress, rate, level, short"):
        extra_columns("own_extras:level", heard)
