import numpy as np
import pytest
import soundfile

from senone.errors import InputError
from senone.features.pauses import cut_at_pauses
from senone.features.recordings import read_recording
from senone.features.settings import FeatureSettings, FilterBankSettings
from senone.features.spectral import FeatureExtractor
from senone.problems import Problems
from senone.transcription.inputs import find_recordings

EXTRACTOR = FeatureExtractor(FeatureSettings(dither=0), 4000)


def noise(seconds, rate=4000):
    return np.random.default_rng(0).integers(-8000, 8000, seconds * rate, dtype=np.int16)


def test_blocks_give_the_frames_of_the_whole():
    samples = noise(700)
    recording = read_recording((samples, 4000), EXTRACTOR)
    assert recording.seconds == 700
    np.testing.assert_allclose(recording.frames, EXTRACTOR(samples / 32768), atol=1e-3)


def test_arrays_of_any_form_equal_the_file(tmp_path):
    samples = noise(1, 8000)
    soundfile.write(tmp_path / "a.wav", samples, 8000)
    expected, stereo = read_recording(tmp_path / "a.wav", EXTRACTOR).frames, np.column_stack([0 * samples, samples])
    for form in (samples, samples / 32768, samples.astype(np.int32) << 16, stereo, stereo.T, samples[None]):
        np.testing.assert_allclose(read_recording((form, 8000), EXTRACTOR).frames, expected, atol=1e-3)


@pytest.mark.parametrize(
    ("audio", "message"),
    [
        ((noise(1).astype(float), 4000), "32768"),
        ((np.full(900, np.nan), 4000), "finite"),
        ((np.zeros((100, 100)), 4000), "shape"),
        ((noise(1), 16), "sample rate"),
        (noise(1), "rate"),
    ],
)
def test_ambiguous_samples_are_refused(audio, message):
    with pytest.raises(InputError, match=message):
        read_recording(audio, EXTRACTOR)


@pytest.mark.parametrize("features", [FeatureSettings(), FilterBankSettings(energy=False, mel_bins=10)])
def test_cuts_fall_in_pauses(features):
    samples = noise(200) / 32768
    samples[np.arange(len(samples)) / 4000 % 7 < 0.5] /= 100
    frames = FeatureExtractor(features, 4000)(samples)
    cuts = cut_at_pauses(frames, features)
    assert np.array_equal(np.concatenate([frames[cut] for cut in cuts]), frames)
    assert all(cut.start % 700 < 50 and cut.stop - cut.start <= 3500 for cut in cuts)
    assert cut_at_pauses(frames[:3900], features) == [slice(0, 3900)]


def test_every_recording_gets_its_own_id(tmp_path):
    names = ["a/one.wav", "b/one.wav", "b/deep/my take.FLAC", "b/two.mp3", "b/two.wav", "b/Two-1.wav"]
    for name in [*names, "b/._one.wav", "b/notes.txt", "empty/notes.txt"]:
        (tmp_path / name).parent.mkdir(exist_ok=True, parents=True)
        (tmp_path / name).touch()
    problems = Problems()
    found = find_recordings([tmp_path / name for name in ("b", "a/one.wav", "b/two.wav", "empty")], problems)
    ids = {str(each.audio.relative_to(tmp_path)): each.id for each in found}
    assert len(found) == len({id_.lower() for id_ in ids.values()}) == len(names)
    assert [ids[name] for name in names[:3]] == ["a-one", "b-one", "my_take"]
    assert found[-1].id == "a-one"
    assert [problem.file for problem in problems] == [str(tmp_path / "empty")]
