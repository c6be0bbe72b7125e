import numpy as np
import pytest
import soundfile

from senone.corpus.records import Utterance
from senone.features.recordings import read_recording
from senone.features.settings import FeatureSettings
from senone.features.spectral import FeatureExtractor
from storage.digests import UNREADABLE
from storage.features import read_features
from tasks.shards.features import Extraction, extract_shard


def test_audio_that_a_worker_alone_cannot_reach_is_a_fault_and_not_empty_features(tmp_path):
    def extract(digest):
        work = Extraction([(Utterance("a", tmp_path / "gone.wav"), digest)], [], tmp_path / "part.parquet")
        return extract_shard(work, FeatureSettings(), 16000)

    assert list(extract(UNREADABLE).unreadable) == ["a"]
    with pytest.raises(OSError, match=r"gone\.wav"):
        extract("0" * 32)


@pytest.mark.parametrize("seconds", [1, 700])
def test_training_hears_what_transcription_hears_but_not_digital_silence(tmp_path, seconds):
    noise = np.random.default_rng(0).uniform(-0.1, 0.1, 8000 * seconds)
    for name, samples in {"noise": noise, "silence": 0 * noise}.items():
        soundfile.write(tmp_path / f"{name}.wav", samples, 8000)
    recordings = [(Utterance(name, tmp_path / f"{name}.wav"), name) for name in ("noise", "silence")]
    result = extract_shard(Extraction(recordings, [], tmp_path / "part.parquet"), FeatureSettings(), 8000)
    assert list(result.unreadable) == ["silence"]
    heard = read_recording(tmp_path / "noise.wav", FeatureExtractor(FeatureSettings(), 8000))
    np.testing.assert_array_equal(read_features(tmp_path / "part.parquet").frames[0], heard.frames)
