import pytest

from senone.corpus.records import Utterance
from senone.features.settings import FeatureSettings
from storage.digests import UNREADABLE
from tasks.shards.features import Extraction, extract_shard


def test_audio_that_a_worker_alone_cannot_reach_is_a_fault_and_not_empty_features(tmp_path):
    def extract(digest):
        work = Extraction([(Utterance("a", tmp_path / "gone.wav"), digest)], [], tmp_path / "part.parquet")
        return extract_shard(work, FeatureSettings(), 16000)

    assert list(extract(UNREADABLE).unreadable) == ["a"]
    with pytest.raises(OSError, match=r"gone\.wav"):
        extract("0" * 32)
