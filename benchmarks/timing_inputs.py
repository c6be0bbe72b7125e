"""Corpora of several shapes for `benchmarks.timing`. Ten times as much is the same speech at ten speeds."""

import random
import subprocess
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from itertools import accumulate
from pathlib import Path

import numpy as np

from benchmarks.corpora import as_wav, read, write_corpus
from benchmarks.long_recordings import join
from senone.corpus.records import Utterance

Splits = Mapping[str, Sequence[Utterance]]
SECONDS = {"train": 180, "dev": 30, "test": 30}
_VOICES = {"train": "m1 m2 m3 m4 f1 f2", "dev": "m5 f3", "test": "m6 f4"}
_DIGITS = "zero one two three four five six seven eight nine"
_SPANISH = "casa perro gato mesa libro agua fuego noche lluvia calle queso jardín niño rojo verde come bebe mira"


class Inputs:
    """Each method gives a corpus's folder, at a `size` of 1 or 10, and makes it once."""

    def __init__(self, corpus: Path, folder: Path) -> None:
        self.corpus, self._folder = read(corpus), folder

    def speech(self, size: int) -> Path:
        """The start of each split, as `SECONDS` says."""
        return self._write("speech", size, self._start)

    def one_speaker(self, size: int) -> Path:
        folder = self._folder / f"one-speaker-{size}"
        splits = read(self.speech(size)).splits
        merged = {split: [replace(each, speaker=split) for each in members] for split, members in splits.items()}
        return write_corpus(self.corpus, merged, folder)

    def long_recording(self, size: int) -> Path:
        """All the training speech in one file, with its transcript beside it."""
        if not (folder := self._folder / f"long-{size}").exists():
            folder.mkdir(parents=True)
            parts = read(self.speech(size)).splits["train"]
            whole, _ = join(parts, np.zeros(0, np.float32), self.corpus.sample_rate, folder / "long.wav")
            (folder / "long.txt").write_text(" ".join(whole.words), encoding="utf-8")
        return folder

    def tiny_files(self, size: int) -> Path:
        """300 synthetic digits, one to a file."""
        return self._write("digits", size, self._digits, has_language=False)

    def spanish(self, size: int) -> Path:
        """100 synthetic strings of Spanish words, with no lexicon."""
        return self._write("spanish", size, self._spanish, has_language=False)

    @cached_property
    def _start(self) -> Splits:
        ends = {split: list(accumulate(self.corpus.durations[split])) for split in SECONDS}
        return {split: self.corpus.splits[split][: np.searchsorted(ends[split], SECONDS[split]) + 1] for split in ends}

    @cached_property
    def _digits(self) -> Splits:
        return self._synthesise("en", _DIGITS.split() * 3)

    @cached_property
    def _spanish(self) -> Splits:
        choose = random.Random(0).choices
        return self._synthesise("es", [" ".join(choose(_SPANISH.split(), k=5)) for _ in range(10)])

    def _synthesise(self, language: str, texts: Sequence[str]) -> Splits:
        (folder := self._folder / f"espeak-{language}").mkdir(parents=True, exist_ok=True)

        def say(voice: str) -> Iterable[Utterance]:
            for index, text in enumerate(texts):
                if not (path := folder / f"{voice}-{index}.wav").exists():
                    options = "-v", f"{language}+{voice}", "-s", str(150 + index), "-w", str(path)
                    subprocess.run(["espeak-ng", *options, text], check=True)
                yield Utterance(path.stem, path, tuple(text.upper().split()), voice)

        return {split: [each for voice in names.split() for each in say(voice)] for split, names in _VOICES.items()}

    def _write(self, name: str, size: int, splits: Splits, has_language: bool = True) -> Path:
        if not ((folder := self._folder / f"{name}-{size}") / "test").exists():
            speeds = 1 + 0.01 * (np.arange(size) - size // 2)
            copies = {
                split: [as_wav(each, self.corpus.sample_rate, folder, speed) for speed in speeds for each in members]
                for split, members in splits.items()
            }
            bare = replace(self.corpus, lexicon=None, lm=None, lm_text=None)
            write_corpus(self.corpus if has_language else bare, copies, folder)
        return folder
