"""Features and alignments as Kaldi's binary archives, each with its index."""

import struct
from collections.abc import Iterable
from contextlib import ExitStack
from pathlib import Path
from typing import TextIO

import numpy as np

from senone.alignment.aligner import Aligned
from senone.arrays import Floats, Ints
from senone.corpus.records import Utterance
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


def export_alignments(folder: Path, hmm: Hmm, results: Iterable[tuple[Utterance, Aligned]]) -> int:
    """Write a Kaldi data directory from utterances sorted by id, and return their number."""
    symbols = ("<eps>", *hmm.phones)  # Kaldi keeps 0 for no phone.
    (folder / "phones.txt").write_text("".join(f"{name} {id_}\n" for id_, name in enumerate(symbols)), "utf-8")
    speakers: dict[str, list[str]] = {}
    with ExitStack() as stack:
        raw, inputs, senones, phones = (Archive(stack, folder, name) for name in ("feats", "inputs", "pdfs", "phones"))
        text, utt2spk, spk2utt = (_create(stack, folder / name) for name in ("text", "utt2spk", "spk2utt"))
        for utterance, aligned in results:
            id_, speaker, alignment = utterance.id, utterance.speaker or utterance.id, aligned.alignment
            raw.add_matrix(id_, aligned.raw)
            inputs.add_matrix(id_, aligned.inputs)
            senones.add_integers(id_, alignment.frame_senones(hmm.tree))
            phones.add_integers(id_, np.repeat(alignment.phones // POSITIONS + 1, alignment.durations))
            text.write(f"{id_} {' '.join(utterance.words)}\n")
            utt2spk.write(f"{id_} {speaker}\n")
            speakers.setdefault(speaker, []).append(id_)
        spk2utt.writelines(f"{speaker} {' '.join(ids)}\n" for speaker, ids in sorted(speakers.items()))
    return sum(map(len, speakers.values()))


def _create(stack: ExitStack, path: Path) -> TextIO:
    return stack.enter_context(path.open("w", encoding="utf-8", newline="\n"))
