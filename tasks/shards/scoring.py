"""Words and errors from a shard's lattices."""

from pathlib import Path

from senone.arrays import Ints
from senone.corpus.records import Text
from senone.language.vocabulary import load_words
from senone.lattice.decision import choose_words
from senone.lattice.lattice import Weights
from senone.lattice.oracle import oracle_errors
from senone.lattice.settings import DecisionSettings
from senone.scoring.tuning import grid_errors
from storage.lattices import read_lattices


def tune_shard(work: tuple[Path, Text], vocabulary: Path) -> Ints:
    part, references = work
    lattices = read_lattices(part)
    return grid_errors(lattices.values(), [references[id_] for id_ in lattices], load_words(vocabulary))


def read_words(
    work: tuple[Path, Text], vocabulary: Path, weights: Weights, settings: DecisionSettings
) -> tuple[Text, int]:
    """The hypotheses, and the errors that would remain if the references chose the paths."""
    part, references = work
    lattices, words = read_lattices(part), load_words(vocabulary)
    ids = {word: index for index, word in enumerate(words)}
    hypotheses = {
        id_: tuple(words[word] for word in choose_words(each, weights, settings)) for id_, each in lattices.items()
    }
    oracle = sum(oracle_errors(each, [ids.get(word, -1) for word in references[id_]]) for id_, each in lattices.items())
    return hypotheses, oracle
