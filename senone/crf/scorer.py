"""A trained CRF as an acoustic scorer."""

from pathlib import Path
from typing import Literal, Self

import numpy as np
from pydantic import BaseModel, ValidationError

from senone.arrays import Floats, Ints
from senone.crf.model import FIRST, LATER, REACH, Weights, boundary_features, label_scores
from senone.errors import InputError
from senone.files import write_atomically
from senone.tensors import load_record, save_record

_WEIGHTS_FILE, _DESCRIPTION_FILE = "crf.safetensors", "crf.json"
# This lets a GMM's beams and LM weights serve. The LM counts for about half, as the CRF knows pairs of phones itself.
SCALE = 24.0


class _Description(BaseModel):
    version: Literal[1] = 1
    scale: float
    phone_bonus: float
    pairs: list[tuple[int, int]]


class CrfScorer:
    """Along a path through `make_hmm`'s HMMs, its scores add up to `scale` times the CRF's, with `phone_bonus`."""

    kind = "crf"
    subsampling = 1

    def __init__(self, weights: Weights, pairs: Ints, phone_bonus: float = 0, scale: float = SCALE) -> None:
        self.weights, self.pairs, self.phone_bonus, self.scale = weights, pairs, phone_bonus, scale
        self.context = (REACH, REACH) if len(weights.enter) else (0, 0)
        bases = np.arange(num_bases := weights.state.shape[1])
        plain = np.column_stack([FIRST * num_bases + bases, LATER * num_bases + bases]).ravel()
        self._labels = np.concatenate([plain, FIRST * num_bases + pairs[:, 1]])  # (senones,)
        self._biases = weights.biases + np.float32(phone_bonus) * (self._labels // num_bases == FIRST)

    @property
    def num_parameters(self) -> int:
        return sum(array.size for array in self.weights)

    def scores(self, frames: Floats) -> Floats:
        """One utterance's (T, D) to (T, senones) float32."""
        weights, offsets = self.weights, np.array([0, len(frames)])
        labels = label_scores(weights, frames, boundary_features(frames, offsets, bool(len(weights.enter))), offsets)
        scores = labels.reshape(len(frames), 2 * labels.shape[2]).take(self._labels, axis=1)
        scores += self._biases
        scores *= np.float32(self.scale)
        return scores

    def save(self, folder: Path) -> None:
        save_record(self.weights, folder / _WEIGHTS_FILE)
        description = _Description(scale=self.scale, phone_bonus=self.phone_bonus, pairs=self.pairs.tolist())
        write_atomically(folder / _DESCRIPTION_FILE, description.model_dump_json())

    @classmethod
    def load(cls, folder: Path) -> Self:
        try:
            description = _Description.model_validate_json((folder / _DESCRIPTION_FILE).read_bytes())
        except ValidationError as error:
            raise InputError(f"{folder / _DESCRIPTION_FILE}: damaged, or from a newer Senone: {error}") from error
        pairs = np.array(description.pairs, dtype=np.int32).reshape(-1, 2)
        return cls(load_record(Weights, folder / _WEIGHTS_FILE), pairs, description.phone_bonus, description.scale)
