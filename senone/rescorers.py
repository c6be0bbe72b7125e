"""Loading what rescores lattices, for a training run and for a finished model alike."""

from collections.abc import Sequence
from pathlib import Path
from typing import Protocol

from senone.lattice.lattice import Lattice
from senone.model import INTERPOLATION_FILE, RNNLM_FILE, Interpolation


class LatticeRescorer(Protocol):
    def rescore_all(self, lattices: Sequence[Lattice]) -> list[Lattice]: ...


def load_rescorer(old: Path, new: Path, neural: Path | None, words: Sequence[str]) -> LatticeRescorer:
    """From the files of two n-gram models, and perhaps the folder of a neural model and its interpolation."""
    from senone.language.ngram import NgramModel
    from senone.lattice.rescoring import Rescorer

    ngrams = NgramModel.load(old), NgramModel.load(new)
    if neural is None:
        return Rescorer(*ngrams, words)

    from senone.rnnlm.model import RnnLm
    from senone.rnnlm.rescoring import NeuralRescorer

    settings = Interpolation.model_validate_json((neural / INTERPOLATION_FILE).read_bytes()).settings
    return NeuralRescorer(*ngrams, RnnLm.load(neural / RNNLM_FILE), words, settings)
