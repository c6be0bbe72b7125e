"""Combining the members' lattices of one shard."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from senone.arrays import Floats, Ints
from senone.corpus.records import Text
from senone.language.vocabulary import load_words
from senone.lattice.combination import COMBINED_WEIGHTS, combine
from senone.lattice.lattice import Lattice, Weights
from senone.lattice.mbr import mbr_words
from senone.scoring.errors import count_errors
from storage.lattices import read_lattices, write_lattices


def combine_shard(parts: Sequence[Path], output: Path, weights: Sequence[Weights], shares: Sequence[float]) -> None:
    write_lattices(output / parts[0].name, {id_: combine(each, weights, shares) for id_, each in _read(parts).items()})


def try_shares(
    work: tuple[Sequence[Path], Text], vocabulary: Path, weights: Sequence[Weights], candidates: Floats
) -> Ints:
    """(candidates,) the word errors under each way of sharing the vote."""
    (parts, references), words = work, load_words(vocabulary)
    errors = np.zeros(len(candidates), dtype=np.int64)
    for id_, lattices in _read(parts).items():
        found = (mbr_words(combine(lattices, weights, shares), COMBINED_WEIGHTS) for shares in candidates)
        errors += [count_errors(references[id_], [words[word] for word in each]) for each in found]
    return errors


def _read(parts: Sequence[Path]) -> dict[str, list[Lattice]]:
    members = list(map(read_lattices, parts))
    return {id_: [each[id_] for each in members] for id_ in members[0]}
