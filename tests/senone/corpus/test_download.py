import hashlib
import io
import tarfile
import threading
from dataclasses import replace
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler

import numpy as np
import pytest
import soundfile
import typer
from typer.testing import CliRunner

from flows.commands.download import download
from senone.corpus import archives
from senone.corpus.download import CORPORA, download_corpus, find_corpus
from senone.corpus.load import load_corpus
from senone.corpus.settings import CorpusSettings
from senone.errors import InputError


def sound(format):
    file = io.BytesIO()
    soundfile.write(file, np.random.default_rng(0).uniform(-0.5, 0.5, 8000), 8000, format=format)
    return file.getvalue()


def book(part, speakers):
    folder = f"LibriSpeech/{part}/{{0}}/1/{{0}}-1"
    texts = {f"{folder.format(each)}.trans.txt": f"{each}-1-0 A WORD\n".encode() for each in speakers}
    return (
        texts | {f"{folder.format(each)}-0.flac": sound("FLAC") for each in speakers} | {"LibriSpeech/README.TXT": b""}
    )


# Miniatures with the structure of the real archives.
CONTENTS = {
    "yesno": [{f"waves_yesno/{name}.wav": sound("WAV") for name in ("0_0", "0_1", "1_0", "1_1")}],
    "fsdd": [{f"fsdd-1/recordings/7_theo_{take}.wav": sound("WAV") for take in (0, 5, 10, 11)}],
    "minilibri": [book("train-clean-5", "123"), book("dev-clean-2", "4")],
    "an4": [
        {f"an4/wav/clstk/{name}/an1-{name}-b.sph": sound("NIST") for name in "xyz"}
        | {
            "an4/etc/an4_train.fileids": b"clstk/x/an1-x-b\nclstk/y/an1-y-b\n",
            "an4/etc/an4_train.transcription": b"<s> GO </s> (an1-x-b)\n<s> GO </s> (an1-y-b)\n",
            "an4/etc/an4_test.fileids": b"clstk/z/an1-z-b\n",
            "an4/etc/an4_test.transcription": b"GO (an1-z-b)\n",
            "an4/etc/an4.dic": b"GO G OW\n",
        }
    ],
}


@pytest.fixture(scope="module")
def served(tmp_path_factory):
    folder = tmp_path_factory.mktemp("served")
    with HTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=folder)) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield folder, f"http://127.0.0.1:{server.server_port}"
        server.shutdown()


@pytest.fixture
def publish(served, monkeypatch):
    """Serves a corpus from loopback, and returns its entry with addresses and checksums to match."""
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    folder, address = served

    def publish(name, contents):
        local = []
        for archive, files in zip(CORPORA[name].archives, contents, strict=True):
            with tarfile.open(folder / archive.name, "w:gz") as tar:
                for member_name, data in files.items():
                    member = tarfile.TarInfo(member_name)
                    if isinstance(data, str):
                        member.type, member.linkname, data = tarfile.SYMTYPE, data, b""
                    member.size = len(data)
                    tar.addfile(member, io.BytesIO(data))
            algorithm = archive.checksum.partition(":")[0]
            digest = hashlib.new(algorithm, (folder / archive.name).read_bytes()).hexdigest()
            local.append(archives.Archive(f"{address}/{archive.name}", f"{algorithm}:{digest}"))
        return replace(CORPORA[name], archives=tuple(local))

    return publish


@pytest.mark.parametrize(
    ("name", "sizes", "words"),
    [
        ("yesno", [1, 1, 2], ("YES", "NO")),
        ("fsdd", [2, 1, 1], ("SEVEN",)),
        ("an4", [1, 1, 1], ("GO",)),
        ("minilibri", [2, 1, 1], ("A", "WORD")),
    ],
)
def test_each_corpus_is_ready_to_train_on(tmp_path, monkeypatch, publish, name, sizes, words):
    monkeypatch.setitem(CORPORA, name, publish(name, CONTENTS[name]))
    app = typer.Typer()
    app.command()(download)
    result = CliRunner().invoke(app, [name, str(tmp_path / "new")], catch_exceptions=False)
    assert "senone train" in result.stdout and str(tmp_path / "new" / "recipe.yaml") in result.stdout
    assert f"senone download {name}" in (tmp_path / "new" / "recipe.yaml").read_text()
    corpus = load_corpus(tmp_path / "new", CorpusSettings())
    assert [len(split) for split in corpus.splits.values()] == sizes
    assert (corpus.splits["test"][0].words, corpus.problems) == (words, ())
    assert (corpus.lexicon is not None) == (name in ("yesno", "an4"))
    assert [path.name for path in tmp_path.iterdir()] == ["new"]


def test_a_folder_can_be_the_mirror_and_nothing_is_overwritten(tmp_path, served, publish):
    corpus = publish("yesno", [CONTENTS["yesno"][0] | {"waves_yesno/link": "0_0.wav"}])
    download_corpus(corpus, tmp_path, mirror=str(served[0]))
    assert (tmp_path / "train.tsv").exists()
    assert not (tmp_path / "link").is_symlink()
    with pytest.raises(InputError, match="already exists"):
        download_corpus(corpus, tmp_path)


@pytest.mark.parametrize(
    "fault", ["checksum", "cannot be fetched", "outside", "MAX_ARCHIVE_BYTES", "MAX_UNPACKED_BYTES", "MAX_MEMBERS"]
)
def test_a_bad_download_leaves_nothing(tmp_path, monkeypatch, served, publish, fault):
    corpus = publish("yesno", [{"top/../../stray": b"x"}] if fault == "outside" else CONTENTS["yesno"])
    path = served[0] / corpus.archives[0].name
    if fault == "checksum":
        path.write_bytes(path.read_bytes() + b"x")
    elif fault == "cannot be fetched":
        path.unlink()
    elif fault.startswith("MAX"):
        monkeypatch.setattr(archives, fault, 2)
    with pytest.raises(InputError, match="limit" if fault.startswith("MAX") else fault):
        download_corpus(corpus, tmp_path / "new")
    assert not list(tmp_path.iterdir())


def test_names():
    assert find_corpus("Mini-LibriSpeech") is CORPORA["minilibri"]
    with pytest.raises(InputError, match="yesno, an4, fsdd, minilibri"):
        find_corpus("timit")
