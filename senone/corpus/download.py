"""Small public corpora, fetched and left in a layout that `load_corpus` reads."""

import tempfile
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path

from senone.corpus.archives import Archive, Progress, fetch, unpack
from senone.errors import InputError

_DIGITS = ("ZERO", "ONE", "TWO", "THREE", "FOUR", "FIVE", "SIX", "SEVEN", "EIGHT", "NINE")


@dataclass(frozen=True)
class PublicCorpus:
    """Where a corpus lives, whom it is owed to, and what it needs once unpacked."""

    credit: str
    archives: tuple[Archive, ...]
    prepare: Callable[[Path], None] | None = None


def _prepare_yesno(folder: Path) -> None:
    """A file's name is its transcript. The first half is for training, as in Kaldi's recipe."""
    recordings = sorted(folder.glob("[01]*.wav"))
    rows = [
        (path, "speaker", " ".join(("NO", "YES")[bit == "1"] for bit in path.stem.split("_"))) for path in recordings
    ]
    _write_manifest(folder / "train.tsv", rows[: len(rows) // 2])
    _write_manifest(folder / "test.tsv", rows[len(rows) // 2 :])
    (folder / "lexicon.txt").write_text("NO L O\nYES K E N\n", encoding="utf-8")  # The words are spoken in Hebrew.


def _prepare_fsdd(folder: Path) -> None:
    """Files are named DIGIT_SPEAKER_TAKE. Takes 0 to 4 are the official test set; the next five become dev."""
    rows: dict[str, list[tuple[Path, str, str]]] = {"train": [], "dev": [], "test": []}
    for path in sorted(folder.glob("recordings/[0-9]_*_*.wav")):
        digit, speaker, take = path.stem.split("_")
        rows["test" if int(take) < 5 else "dev" if int(take) < 10 else "train"].append(
            (path, speaker, _DIGITS[int(digit)])
        )
    for split, each in rows.items():
        _write_manifest(folder / f"{split}.tsv", each)


def _write_manifest(path: Path, rows: Iterable[tuple[Path, str, str]]) -> None:
    lines = [f"{audio.stem}\t{audio.relative_to(path.parent).as_posix()}\t{who}\t{text}\n" for audio, who, text in rows]
    path.write_text("".join(["id\taudio\tspeaker\ttext\n", *lines]), encoding="utf-8")


CORPORA = {
    "yesno": PublicCorpus(
        "One man saying yes and no in Hebrew, from OpenSLR (resource 1).",
        (
            Archive(
                "https://www.openslr.org/resources/1/waves_yesno.tar.gz",
                "sha256:c3f49e0cca421f96b75b41640749167b52118f232498667ca7a5f9416aef8e73",
            ),
        ),
        _prepare_yesno,
    ),
    "an4": PublicCorpus(
        "The AN4 census database of Carnegie Mellon University; see its LICENSE.",
        (
            Archive(
                "https://dldata-public.s3.us-east-2.amazonaws.com/an4_sphere.tar.gz",
                "sha256:a0525579493735d32b60fb6fa5975dd0eaacde087b0a4eeb7f13b7ef33077b12",
            ),
        ),
    ),
    "fsdd": PublicCorpus(
        "The Free Spoken Digit Dataset 1.0.9, by Zohar Jackson and contributors; CC BY-SA 4.0.",
        (
            Archive(
                "https://github.com/Jakobovski/free-spoken-digit-dataset/archive/v1.0.9.tar.gz",
                "sha256:8bc44cde129d505cbbb6b365c09f80c663f2aa77578afc634e6141a2f87100c0",
            ),
        ),
        _prepare_fsdd,
    ),
    "minilibri": PublicCorpus(
        "Mini LibriSpeech, from LibriSpeech by Panayotov, Chen, Povey and Khudanpur; CC BY 4.0.",
        (
            Archive(
                "https://www.openslr.org/resources/31/train-clean-5.tar.gz", "md5:5df7d4e78065366204ca6845bb08f490"
            ),
            Archive("https://www.openslr.org/resources/31/dev-clean-2.tar.gz", "md5:6d7ab67ac6a1d2c993d050e16d61080d"),
        ),
    ),
}


def find_corpus(name: str) -> PublicCorpus:
    return CORPORA[corpus_name(name)]


def corpus_name(name: str) -> str:
    """The key in CORPORA of this name, in any case. Mini LibriSpeech also answers to its full name."""
    key = "".join(filter(str.isalnum, name.lower())).removesuffix("speech")
    if key not in CORPORA:
        raise InputError(f"there is no corpus {name!r} to download; choose from {', '.join(CORPORA)}")
    return key


def download_corpus(
    corpus: PublicCorpus, destination: Path, mirror: str | None = None, progress: Progress | None = None
) -> None:
    """Make `destination`, which must be new or empty. It appears only once all is verified and prepared."""
    destination = destination.expanduser().resolve()
    try:
        if destination.exists() and (not destination.is_dir() or any(destination.iterdir())):
            raise InputError(f"{destination}: already exists; choose a new or empty folder")
        destination.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(prefix=".senone-download-", dir=destination.parent) as scratch:
            folder = Path(scratch) / "corpus"
            folder.mkdir()
            for archive in corpus.archives:
                fetch(archive, Path(scratch) / archive.name, mirror, progress)
                unpack(Path(scratch) / archive.name, folder)
            if corpus.prepare:
                corpus.prepare(folder)
            if destination.exists():  # It may be the current folder, which must not be replaced.
                for child in list(folder.iterdir()):
                    child.rename(destination / child.name)
            else:
                folder.rename(destination)
    except OSError as error:
        raise InputError(f"{destination}: cannot be written: {error.strerror}") from error
