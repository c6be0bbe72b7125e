"""Features and alignments as Kaldi's binary archives, each with its index."""

import struct
from collections.abc import Iterable, Sequence
from contextlib import ExitStack
from dataclasses import replace
from itertools import pairwise
from pathlib import Path
from typing import TextIO

import numpy as np

from senone.alignment.aligner import Aligned
from senone.arrays import Floats, Ints
from senone.corpus.records import Utterance
from senone.errors import InputError
from senone.hmm.model import Hmm
from senone.hmm.phones import POSITIONS

_SIZED_INT = np.dtype([("size", "i1"), ("value", "<i4")])  # Kaldi writes each integer's size before it.


class Archive:
    """NAME.ark and NAME.scp, open until `stack` closes."""

    def __init__(self, stack: ExitStack, folder: Path, name: str) -> None:
        self._path = folder.absolute() / f"{name}.ark"
        self._archive = stack.enter_context(self._path.open("wb"))
        self._index = _create(stack, folder / f"{name}.scp")

    def add_matrix(self, key: str, matrix: Floats) -> None:
        shape = matrix.shape if len(matrix) else (0, 0)
        self._add(key, b"FM " + struct.pack("<bibi", 4, shape[0], 4, shape[1]) + matrix.astype("<f4").tobytes())

    def add_integers(self, key: str, values: Ints) -> None:
        sized = np.empty(len(values) + 1, _SIZED_INT)
        sized["size"], sized["value"] = 4, np.append(len(values), values)
        self._add(key, sized.tobytes())

    def _add(self, key: str, content: bytes) -> None:
        self._archive.write(f"{key} ".encode())
        self._index.write(f"{key} {self._path}:{self._archive.tell()}\n")
        self._archive.write(b"\0B" + content)


def in_kaldi_order(utterances: Sequence[Utterance]) -> list[Utterance]:
    """Sorted by id and by speaker at once, as Kaldi requires. Where that takes it, ids get their speaker in front."""
    for joint in ("", "-", "!"):  # "!" sorts first, which matters if one speaker's name begins with another's.
        named = [
            replace(each, id=f"{each.speaker}{joint}{each.id}") if joint and each.speaker else each
            for each in utterances
        ]
        named.sort(key=lambda each: each.id)
        clashes = [(a, b) for a, b in pairwise(named) if a.id == b.id or _speaker(a) > _speaker(b)]
        if not clashes:
            return named
    first, second = clashes[0]
    raise InputError(f"{second.origin}: Kaldi cannot sort {second.id} and {first.id} by speaker. Rename one speaker.")


def export_alignments(folder: Path, hmm: Hmm, results: Iterable[tuple[Utterance, Aligned]]) -> int:
    """Write a Kaldi data directory from utterances `in_kaldi_order`, and return their number."""
    symbols = ("<eps>", *hmm.phones)  # Kaldi keeps 0 for no phone.
    (folder / "phones.txt").write_text("".join(f"{name} {id_}\n" for id_, name in enumerate(symbols)), "utf-8")
    speakers: dict[str, list[str]] = {}
    with ExitStack() as stack:
        raw, inputs, senones, phones = (Archive(stack, folder, name) for name in ("feats", "inputs", "pdfs", "phones"))
        text, utt2spk, spk2utt = (_create(stack, folder / name) for name in ("text", "utt2spk", "spk2utt"))
        for utterance, aligned in results:
            id_, speaker, alignment = utterance.id, _speaker(utterance), aligned.alignment
            raw.add_matrix(id_, aligned.raw)
            inputs.add_matrix(id_, aligned.inputs)
            senones.add_integers(id_, alignment.frame_senones(hmm.tree))
            phones.add_integers(id_, np.repeat(alignment.phones // POSITIONS + 1, alignment.durations))
            text.write(f"{id_} {' '.join(utterance.words)}\n")
            utt2spk.write(f"{id_} {speaker}\n")
            speakers.setdefault(speaker, []).append(id_)
        spk2utt.writelines(f"{speaker} {' '.join(ids)}\n" for speaker, ids in sorted(speakers.items()))
    return sum(map(len, speakers.values()))


def _speaker(utterance: Utterance) -> str:
    return utterance.speaker or utterance.id


def _create(stack: ExitStack, path: Path) -> TextIO:
    return stack.enter_context(path.open("w", encoding="utf-8", newline="\n"))
