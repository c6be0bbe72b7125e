"""Rescoring a shard's lattices."""

from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

from senone.language.vocabulary import load_words
from senone.rescorers import LatticeRescorer, load_rescorer
from storage.lattices import read_lattices, write_lattices


class Models(NamedTuple):
    """What a rescorer is made of."""

    old: Path
    new: Path
    neural: Path | None
    vocabulary: Path
    digest: str  # Of them all.


@lru_cache(maxsize=1)
def _rescorer(models: Models) -> LatticeRescorer:
    return load_rescorer(models.old, models.new, models.neural, load_words(models.vocabulary))


def rescore_shard(part: Path, output: Path, models: Models) -> None:
    lattices = read_lattices(part)
    rescored = _rescorer(models).rescore_all(list(lattices.values()))
    write_lattices(output / part.name, dict(zip(lattices, rescored, strict=True)))
