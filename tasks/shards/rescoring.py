"""Rescoring a shard's lattices."""

from functools import lru_cache
from pathlib import Path

from senone.files import replacing
from senone.language.ngram import NgramModel
from senone.language.vocabulary import load_words
from senone.lattice.rescoring import Rescorer
from storage.lattices import read_lattices, write_lattices


@lru_cache(maxsize=1)
def _rescorer(old: Path, new: Path, vocabulary: Path) -> Rescorer:
    return Rescorer(NgramModel.load(old), NgramModel.load(new), load_words(vocabulary))


def rescore_shard(part: Path, output: Path, old: Path, new: Path, vocabulary: Path) -> None:
    rescorer = _rescorer(old, new, vocabulary)
    with replacing(output / part.name) as path:
        write_lattices(path, {id_: rescorer.rescore(lattice) for id_, lattice in read_lattices(part).items()})
