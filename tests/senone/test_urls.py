import io
import pickle
import shutil
from pathlib import Path

import numpy as np
import pytest
import soundfile
from hypothesis import given, settings
from hypothesis import strategies as st

from senone import stores
from senone.corpus.audio import probe, read_audio
from senone.corpus.load import load_corpus
from senone.corpus.records import Utterance
from senone.corpus.settings import CorpusSettings
from senone.errors import InputError, StoreError
from senone.files import move, remove, replacing
from senone.urls import Url, as_path
from tests.storage.buckets import Store, new_bucket, upload

NOISE = np.random.default_rng(0).integers(-9000, 9000, 16000 * 60, dtype=np.int16)


@pytest.mark.parametrize("text", ["s3://bucket/a b/c.wav", " S3://bucket//a b/c.wav/ ", Path("s3://bucket/a b/c.wav")])
def test_a_url_is_a_path(text):
    url = as_path(text)
    assert (str(url), url.suffix, str(url.parent / "d")) == ("s3://bucket/a b/c.wav", ".wav", "s3://bucket/a b/d")
    assert url.relative_to(as_path("s3://bucket")) == Path("a b/c.wav")
    assert (url / "../../../../x").address == "s3://bucket/x"
    assert pickle.loads(pickle.dumps(url)) == url
    with pytest.raises(TypeError, match="not on a disk"):
        shutil.copyfile(url, "copy")


@pytest.mark.parametrize("text", ["corpus", "/data/me@work/a:b", "C:/data", "file:///data/x", "what?=.wav"])
def test_a_folder_stays_one(text):
    assert not isinstance(as_path(text), Url)


@pytest.mark.parametrize(
    "text",
    [
        "s3://key:hunter2@bucket/corpus",
        "s3://key:12/hunter2+@bucket/corpus",
        "s3://key:hunter2/corpus",
        " s3://hunter2@bucket",
        "az://container/corpus?sv=1&sig=hunter2",
        "simplecache::s3://key:hunter2@bucket",
    ],
)
def test_credentials_are_refused_and_not_repeated(text):
    for form in (text, Path(text)):
        with pytest.raises(InputError, match="environment") as refusal:
            as_path(form)
        assert "hunter2" not in str(refusal.value)


def test_a_manifest_cannot_name_a_host_or_show_credentials(tmp_path):
    for name in "abc":
        soundfile.write(tmp_path / f"{name}.wav", NOISE[:16000], 16000)
    names = ["a.wav", "b.wav", "c.wav", "https://host.invalid/d.wav", "s3://key:hunter2@bucket/e.wav"]
    (tmp_path / "all.csv").write_text("id,audio,text\n" + "".join(f"{n},{name},yes\n" for n, name in enumerate(names)))
    problems = load_corpus(upload(tmp_path), CorpusSettings()).problems
    assert [(each.line, "No such file" in each.message) for each in problems] == [(5, True), (6, True)]
    assert "hunter2" not in str(problems)


@settings(derandomize=True, deadline=None, max_examples=40)
@given(st.lists(st.tuples(st.integers(0, 300_000), st.integers(-1, 150_000))), st.sampled_from([0, -1]))
def test_an_object_reads_like_a_file(steps, buffering):
    (url := new_bucket() / "a").write_bytes(content := NOISE.tobytes()[:250_000])
    with url.open("rb", buffering) as remote, io.BytesIO(content) as local:
        for position, count in steps:
            if position % 2:
                assert remote.seek(position) == local.seek(position)
            assert (remote.read(count), remote.tell()) == (local.read(count), local.tell())
    url.unlink()


def test_a_failed_write_leaves_nothing_and_a_name_is_no_pattern():
    bucket = new_bucket()
    with pytest.raises(KeyError), replacing(bucket / "half") as path:
        path.write_text("half")
        raise KeyError
    for name in ("a*/x/y", "ab/x/y"):
        (bucket / name).write_text(name)
    move(bucket / "a*", bucket / "c")
    assert sorted(each.read_text() for each in bucket.rglob("y")) == ["a*/x/y", "ab/x/y"]
    remove(bucket / "ab")
    assert [each.name for each in bucket.iterdir()] == ["c"]


@pytest.mark.parametrize(("name", "most"), [("a.wav", 44), ("a.flac", 44), ("a.mp3", 70_000), ("a.aiff", 70_000)])
def test_a_header_or_a_segment_does_not_fetch_the_recording(tmp_path, name, most):
    soundfile.write(tmp_path / name, NOISE, 16000)
    url = upload(tmp_path) / name
    assert probe(url) == probe(tmp_path / name)
    assert Store.fetched[name] <= most
    segments = (read_audio(Utterance("", path, start=3, end=4), 16000) for path in (url, tmp_path / name))
    np.testing.assert_array_equal(*segments)
    assert Store.fetched[name] < NOISE.nbytes / 3


def test_a_short_outage_is_waited_out_and_a_refusal_is_not(monkeypatch):
    monkeypatch.setattr(stores.time, "sleep", lambda _: None)
    (url := new_bucket() / "a").write_text("content")
    Store.failures += [ConnectionRefusedError(), TimeoutError()]
    assert url.read_bytes() == b"content"
    Store.failures += [PermissionError("Denied at https://key:hunter2@host/a?sig=hunter2"), None]
    with pytest.raises(StoreError, match=r"Denied at https://host/a\. Check"):
        url.read_bytes()


@pytest.mark.filterwarnings("ignore::pytest.PytestUnraisableExceptionWarning")
@pytest.mark.parametrize("answers", [0, 1, 2])
def test_a_long_outage_is_never_taken_for_short_or_missing_audio(tmp_path, monkeypatch, answers):
    monkeypatch.setattr(stores, "PATIENCE_SECONDS", -1)
    soundfile.write(tmp_path / "a.flac", NOISE, 16000)
    url = upload(tmp_path) / "a.flac"
    Store.failures += [None] * answers + [ConnectionRefusedError()]
    with pytest.raises(StoreError, match="does not answer"):
        read_audio(Utterance("", url), 16000)
