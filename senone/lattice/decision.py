"""The words that a lattice stands for."""

from senone.lattice.lattice import Lattice, Weights
from senone.lattice.mbr import mbr_words
from senone.lattice.paths import best_words
from senone.lattice.settings import DecisionSettings


def choose_words(lattice: Lattice, weights: Weights, settings: DecisionSettings) -> tuple[int, ...]:
    return mbr_words(lattice, weights) if settings.rule == "mbr" else best_words(lattice, [weights])[0]
