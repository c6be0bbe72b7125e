import numpy as np
import pytest

from senone.features.cmvn import cmvn_sums, fit_cmvn, normalise_speaker
from senone.features.context import delta_projection, splice
from senone.features.settings import CmvnSettings, FeatureSettings
from senone.front_end import FrontEnd, FrontEndSettings


@pytest.fixture
def speakers():
    random = np.random.default_rng(0)
    return [
        [(random.normal(size=(300, 3)) * [1, 2, 3] + mean).astype("f4") for _ in range(4)]
        for mean in random.normal(5, 1, (20, 3))
    ]


def test_deltas_are_regressions_on_the_repeated_edges():
    frames = np.random.default_rng(0).normal(size=(9, 2)).astype("f4")

    def at(time):
        return frames[min(max(time, 0), 8)]

    def slope(function, time):
        return sum(k * function(time + k) for k in range(-2, 3)) / 10

    expected = [np.concatenate([at(t), slope(at, t), slope(lambda u: slope(at, u), t)]) for t in range(9)]
    np.testing.assert_allclose(splice(frames, 4) @ delta_projection(2, 2), expected, atol=1e-6)


@pytest.mark.parametrize("scope", ["speaker", "utterance", "global"])
def test_cmvn_centres_and_scales_its_scope(speakers, scope):
    cmvn, settings = fit_cmvn(cmvn_sums(speakers, 3)), CmvnSettings(scope=scope, variance=True, prior_frames=0)
    normalised = [normalise_speaker(cmvn, settings, speaker) for speaker in speakers]
    frames = {"utterance": normalised[0][0], "speaker": normalised[0], "global": normalised}[scope]
    np.testing.assert_allclose(np.reshape(frames, (-1, 3)).mean(axis=0), 0, atol=1e-3)
    np.testing.assert_allclose(np.reshape(frames, (-1, 3)).std(axis=0), 1, atol=0.02)


def test_a_little_speech_keeps_most_of_its_mean_and_much_loses_it(speakers):
    cmvn = fit_cmvn(cmvn_sums(speakers, 3))
    few, many = (normalise_speaker(cmvn, CmvnSettings(), [np.tile(cmvn.mean + 1, (n, 1))])[0][0] for n in (2, 50_000))
    assert (few * np.sqrt(np.diag(cmvn.within)) > 0.8).all()
    assert (abs(many) < 0.01).all()


def test_a_front_end_is_the_same_after_saving(speakers, tmp_path):
    settings = FrontEndSettings(sample_rate=8000, features=FeatureSettings(cepstra=3), cmvn=CmvnSettings())
    front_end = FrontEnd(settings, fit_cmvn(cmvn_sums(speakers, 3)), delta_projection(3, 2))
    front_end.save(tmp_path)
    utterances = [speakers[0][0], speakers[0][1][:0]]
    for before, after in zip(front_end(utterances), FrontEnd.load(tmp_path)(utterances), strict=True):
        np.testing.assert_array_equal(before, after)
        assert before.shape[1] == 9
