"""One corpus, written again in each layout, text form and audio form that Senone reads.

A form is a function that writes the clean corpus into an empty folder. The clean one has whole 16-bit WAV files.
"""

import csv
import json
import random
import re
import shutil
import unicodedata
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from itertools import groupby
from pathlib import Path
from typing import Any

import numpy as np
import soundfile
import soxr
from praatio import textgrid

from senone.corpus.load import Corpus
from senone.corpus.records import Utterance

Form = Callable[[Corpus, Path], None]


def _write(path: Path, lines: Iterable[str]) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("".join(f"{line}\n" for line in lines), encoding="utf-8")


def _link(path: Path, utterance: Utterance) -> Path:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.symlink_to(utterance.audio)
    return path


def _text(utterance: Utterance) -> str:
    return " ".join(utterance.words)


def _all(corpus: Corpus) -> Iterator[tuple[str, Utterance, float]]:
    for split, utterances in corpus.splits.items():
        for each, seconds in zip(utterances, corpus.durations[split], strict=True):
            yield split, each, seconds


def table(corpus: Corpus, folder: Path, suffix: str = "tsv", delimiter: str = "\t", title: Sequence[str] = ()) -> None:
    for split, utterances in corpus.splits.items():
        with (folder / f"{split}.{suffix}").open("w", encoding="utf-8", newline="") as file:
            rows = [(each.id, each.audio, each.speaker, _text(each)) for each in utterances]
            header = [*([line] for line in title), ("id", "audio", "speaker", "text")]
            csv.writer(file, delimiter=delimiter, lineterminator="\n").writerows([*header, *rows])


def json_lines(corpus: Corpus, folder: Path, name: str = "{}.jsonl", audio: str = "audio") -> None:
    for split, utterances in corpus.splits.items():
        rows = zip(utterances, corpus.durations[split], strict=True)
        records = [
            {audio: str(each.audio), "duration": round(seconds, 2), "text": _text(each), "speaker": each.speaker}
            for each, seconds in rows
        ]
        _write(folder / name.format(split), map(json.dumps, records))


def common_voice(corpus: Corpus, folder: Path) -> None:
    for split, utterances in corpus.splits.items():
        rows = [
            f"{each.speaker}\t{_link(folder / 'clips' / each.audio.name, each).name}\t{_text(each).capitalize()}.\t2\t0"
            for each in utterances
        ]
        _write(folder / f"{split}.tsv", ["client_id\tpath\tsentence\tup_votes\tdown_votes", *rows])


def kaldi(corpus: Corpus, folder: Path, source: str = "{}") -> None:
    for split, utterances in corpus.splits.items():
        _write(folder / split / "wav.scp", (f"{each.id} {source.format(each.audio)}" for each in utterances))
        _write(folder / split / "text", (f"{each.id} {_text(each)}" for each in utterances))
        _write(folder / split / "utt2spk", (f"{each.id} {each.speaker}" for each in utterances))


def kaldi_segments(corpus: Corpus, folder: Path) -> None:
    kaldi(corpus, folder)
    for split, utterances in corpus.splits.items():
        sources, segments = [], []
        for speaker, group in groupby(utterances, lambda each: each.speaker):
            samples = {each.id: soundfile.read(each.audio, dtype="int16")[0] for each in group}
            path = folder / split / f"{speaker}.wav"
            soundfile.write(path, np.concatenate(list(samples.values())), corpus.sample_rate)
            times = np.cumsum([0, *map(len, samples.values())]) / corpus.sample_rate
            sources.append(f"{speaker} {path}")
            segments += [f"{id_} {speaker} {times[i]:.7f} {times[i + 1]:.7f}" for i, id_ in enumerate(samples)]
        _write(folder / split / "wav.scp", sources)
        _write(folder / split / "segments", segments)


def lhotse(corpus: Corpus, folder: Path) -> None:
    records: dict[str, list[dict[str, Any]]] = {}
    for split, each, seconds in _all(corpus):
        sources, shared = (
            [{"type": "file", "channels": [0], "source": str(each.audio)}],
            {"id": each.id, "duration": seconds},
        )
        said = {"recording_id": each.id, "start": 0, "channel": 0, "text": _text(each), "speaker": each.speaker}
        records.setdefault(f"recordings_{split}", []).append(
            shared | {"sources": sources, "sampling_rate": corpus.sample_rate}
        )
        records.setdefault(f"supervisions_{split}", []).append(shared | said)
    for name, own in records.items():
        _write(folder / f"{name}.jsonl", map(json.dumps, own))


def librispeech(corpus: Corpus, folder: Path) -> None:
    lists: dict[Path, list[str]] = {}
    for split, each, _ in _all(corpus):
        path = _link(folder / f"{split}-clean" / f"{each.speaker}" / "1" / each.audio.name, each)
        lists.setdefault(path.with_name(f"{each.speaker}-1.trans.txt"), []).append(f"{path.stem} {_text(each)}")
    for path, lines in lists.items():
        _write(path, lines)


def sphinx(corpus: Corpus, folder: Path) -> None:
    for split, utterances in corpus.splits.items():
        for each in utterances:
            _link(folder / "wav" / f"{each.speaker}" / f"{each.id}.wav", each)
        _write(folder / "etc" / f"db_{split}.fileids", (f"{each.speaker}/{each.id}" for each in utterances))
        _write(folder / "etc" / f"db_{split}.transcription", (f"<s> {_text(u)} </s> ({u.id})" for u in utterances))


def timit(corpus: Corpus, folder: Path) -> None:
    for split, each, _ in _all(corpus):
        path = _link(folder / split.upper() / "DR1" / f"{each.speaker}".upper() / f"{each.id.upper()}.WAV", each)
        _write(path.with_suffix(".WRD"), (f"{i} {i + 1} {word.lower()}" for i, word in enumerate(each.words)))


def pairs(corpus: Corpus, folder: Path, suffix: str = ".txt", name: str = "{id}") -> None:
    takes: Counter[str | None] = Counter()
    for split, each, seconds in _all(corpus):
        takes[each.speaker] += 1
        stem = name.format(id=each.id, take=takes[each.speaker])
        path = _link(folder / split / f"{each.speaker}" / f"{stem}.wav", each).with_suffix(suffix)
        if suffix == ".TextGrid":
            grid = textgrid.Textgrid()
            grid.addTier(textgrid.IntervalTier("utterances", [(0, seconds, _text(each))], 0, seconds))
            grid.save(str(path), "long_textgrid", includeBlankSpaces=True)
        else:
            _write(path, [_text(each)])


LAYOUTS: dict[str, Form] = {
    "TSV": table,
    "CSV": partial(table, suffix="csv", delimiter=","),
    "JSON Lines": json_lines,
    "NeMo": partial(json_lines, name="{}_manifest.json", audio="audio_filepath"),
    "Common Voice": common_voice,
    "Kaldi": kaldi,
    "Kaldi with segments": kaldi_segments,
    "Kaldi with sox lines": partial(kaldi, source="sox {} -t wav - |"),
    "lhotse": lhotse,
    "LibriSpeech": librispeech,
    "SphinxTrain": sphinx,
    "TIMIT": timit,
    "Folder with .txt": pairs,
    "Folder with .lab": partial(pairs, suffix=".lab"),
    "Folder with TextGrids": partial(pairs, suffix=".TextGrid"),
}


def _edited(change: Callable[[str], str], files: str = "*", layout: Form = kaldi) -> Form:
    """A layout whose matching text files, the lexicon and language model among them, go through `change`."""

    def write(corpus: Corpus, folder: Path) -> None:
        layout(corpus, folder)
        for path in (path for path in folder.rglob(files) if path.is_file()):
            path.write_bytes(change(path.read_text(encoding="utf-8")).encode())

    return write


def _said(change: Callable[[str], str]) -> Form:
    def write(corpus: Corpus, folder: Path) -> None:
        splits = {
            split: tuple(replace(u, words=(change(_text(u)),)) for u in each) for split, each in corpus.splits.items()
        }
        table(replace(corpus, splits=splits), folder)

    return write


def _respelt(word: str, listed: str, said: str) -> Form:
    """A word is spelt one way in the lexicon and language model, and another in the transcripts."""

    def write(corpus: Corpus, folder: Path) -> None:
        _edited(partial(re.sub, rf"\b{word}\b", listed), layout=_said(partial(re.sub, rf"\b{word}\b", said)))(
            corpus, folder
        )

    return write


def _shuffled(text: str) -> str:
    lines = text.splitlines(keepends=True)
    return "".join(lines if "\\data\\" in text else random.Random(len(text)).sample(lines, len(lines)))


def _numbered(lexicon: str) -> str:
    seen: Counter[str] = Counter()

    def number(word: re.Match[str]) -> str:
        seen[word[0]] += 1
        return f"{word[0]}({seen[word[0]]})" if seen[word[0]] > 1 else word[0]

    return re.sub(r"(?m)^\S+", number, lexicon)


TEXTS: dict[str, Form] = {
    "Byte-order marks": _edited("\ufeff".__add__),
    "CRLF": _edited(lambda text: text.replace("\n", "\r\n")),
    "Tabs": _edited(lambda text: re.sub(r"(?<!ngram) ", "\t", text)),
    "Blank lines": _edited(lambda text: "\n" + text.replace("\n", "\n\n")),
    "No-break spaces": _said(lambda text: text.replace(" ", "\xa0")),
    "Any order": _edited(_shuffled),
    "Any letter case": _said(lambda text: text.title() if len(text) % 2 else text.lower()),
    "Punctuation": _said(lambda text: f"“{text.replace(' ', ', ')}!”"),
    "Curly apostrophes": _respelt("RUBOUT", "RUB'OUT", "rub’out"),
    "Composed and decomposed accents": _respelt("YES", "YÉS", unicodedata.normalize("NFD", "yés")),
    "Spaces in file names": partial(pairs, name="final take of {id}"),
    "The same name in two folders": partial(pairs, name="take{take:03}"),
    "Semicolon CSV": partial(table, suffix="csv", delimiter=";"),
    "A title above the header": partial(table, suffix="csv", delimiter=",", title=["Recordings of May", ""]),
    "WORD(2) variants": _edited(_numbered, "lexicon.txt"),
    "Pronunciation probabilities": _edited(lambda text: re.sub(r"(?m)^(\S+)", r"\1 1.0", text), "lexicon.txt"),
    "Comments before the ARPA header": _edited("# A uniform loop\nMade by a script.\n\n".__add__, "lm.arpa"),
}

Saver = Callable[[Path, np.ndarray, int, int], None]  # Path, float samples, their rate, and the utterance's number.


def _audio(suffix: str, save: Saver) -> Form:
    def write(corpus: Corpus, folder: Path) -> None:
        splits: dict[str, tuple[Utterance, ...]] = dict.fromkeys(corpus.splits, ())
        for number, (split, each, _) in enumerate(_all(corpus)):
            samples, rate = soundfile.read(each.audio, dtype="float32")
            save(path := folder / f"{each.id}{suffix}", samples, rate, number)
            splits[split] += (replace(each, audio=path),)
        table(replace(corpus, splits=splits), folder)

    return write


def _encoded(suffix: str, subtype: str | None = None, container: str | None = None) -> Form:
    return _audio(
        suffix, lambda path, samples, rate, _: soundfile.write(path, samples, rate, subtype, format=container)
    )


def _eight_bit(path: Path, samples: np.ndarray, rate: int, _: int) -> None:
    """Rounded, as converters do. libsndfile would truncate."""
    soundfile.write(path, np.rint(samples * 128).clip(-128, 127).astype(np.int16) * 256, rate, "PCM_U8")


def _streamed(path: Path, samples: np.ndarray, rate: int, _: int) -> None:
    soundfile.write(path, samples, rate, "PCM_16")
    with path.open("r+b") as file:
        for place in (4, 40):
            file.seek(place)
            file.write(bytes(4))


def _mixed_rates(path: Path, samples: np.ndarray, rate: int, number: int) -> None:
    new = (rate, 22050, 44100, 48000)[number % 4]
    soundfile.write(path, soxr.resample(samples, rate, new).clip(-1, 1), new, "PCM_16")


def _stereo(path: Path, samples: np.ndarray, rate: int, number: int) -> None:
    soundfile.write(path, np.roll(np.column_stack([samples, 0 * samples]), number, axis=1), rate, "PCM_16")


AUDIO: dict[str, Form] = {
    "24-bit WAV": _encoded(".wav", "PCM_24"),
    "32-bit WAV": _encoded(".wav", "PCM_32"),
    "Float WAV": _encoded(".wav", "FLOAT"),
    "WAV with a false length": _audio(".wav", _streamed),
    "FLAC": _encoded(".flac"),
    "SPHERE": _encoded(".sph", "PCM_16", "NIST"),
    "Stereo, speech on either channel": _audio(".wav", _stereo),
    "Mixed rates, 16 to 48 kHz": _audio(".wav", _mixed_rates),
    "Mu-law WAV": _encoded(".wav", "ULAW"),
    "8-bit WAV": _audio(".wav", _eight_bit),
    "Ogg Vorbis": _encoded(".ogg"),
    "MP3": _encoded(".mp3"),
}


def rewrite(corpus: Corpus, form: Form, folder: Path) -> Path:
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir(parents=True)
    for path in filter(None, (corpus.lexicon, corpus.lm)):
        shutil.copyfile(path, folder / path.name)
    form(corpus, folder)
    return folder
