"""The trained attribute networks, as a step of a front end. They run on NumPy, so their models need no torch."""

from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Literal, NamedTuple

import numpy as np
from pydantic import ValidationError

from senone.arrays import Floats, Ints, offsets_of, rows_of
from senone.attributes.extras import REACH, Observations, extra_columns
from senone.errors import InputError
from senone.features.context import splice
from senone.features.settings import FeatureSettings
from senone.files import write_atomically
from senone.settings import Settings
from senone.tensors import load_record, save_record

Form = Literal["linear", "log", "raw"]  # What goes into each softmax, the logs of the posteriors, or the posteriors.

PHONE = "phone"
_DESCRIPTION_FILE = "attributes.json"
_NETWORK_FILES = "phone_mlp.safetensors", "phonological_mlp.safetensors"
_BLOCK_FRAMES = 2048  # Bounds the memory of a long recording's hidden layers.


class Mlp(NamedTuple):
    """Rectified layers and a linear one, all float32."""

    first: Floats  # (spliced dimension, width)
    hidden: Floats  # (layers - 1, width, width)
    biases: Floats  # (layers, width)
    output: Floats  # (width, classes)
    output_biases: Floats  # (classes,)

    def __call__(self, inputs: Floats) -> Floats:
        for matrix, biases in zip((self.first, *self.hidden), self.biases, strict=True):
            inputs = inputs @ matrix
            inputs += biases
            np.maximum(inputs, 0, out=inputs)
        return inputs @ self.output + self.output_biases


class Description(Settings):
    version: Literal[1] = 1
    classes: dict[str, tuple[str, ...]]  # Of each softmax, in the order of the columns. The phones come first.
    features: FeatureSettings  # Of the frames that they are given,
    columns: int  # of which the networks read this many.
    form: Form = "raw"
    extras: tuple[str, ...] = ()  # Their columns follow the networks'.


@dataclass(frozen=True)
class Detectors:
    description: Description
    networks: tuple[Mlp, ...]  # That of the phones, and that of the phonological features.

    @cached_property
    def offsets(self) -> Ints:
        """(softmaxes + 1,) the columns of each."""
        return offsets_of([len(names) for names in self.description.classes.values()])

    @cached_property
    def dimension(self) -> int:
        return self(np.zeros((1, self.description.features.dimension), np.float32)).shape[1]

    @property
    def context(self) -> int:
        return self._spliced + (REACH if self.description.extras else 0)

    @property
    def arrays(self) -> list[Floats]:
        return [array for network in self.networks for array in network]

    @property
    def num_parameters(self) -> int:
        return sum(array.size for array in self.arrays)

    @property
    def _spliced(self) -> int:
        return len(self.networks[0].first) // self.description.columns // 2

    def giving(self, form: Form, extras: tuple[str, ...], features: FeatureSettings) -> "Detectors":
        """`features` are those that they were trained on, perhaps with pitch added."""
        changes = {"form": form, "extras": extras, "features": features}
        return replace(self, description=self.description.model_copy(update=changes))

    def __call__(self, frames: Floats) -> Floats:
        """One utterance's (T, D) normalised frames to (T, dimension) float32."""
        if not len(frames):
            return np.zeros((0, self.dimension), np.float32)
        description, linear = self.description, self._linear(frames)
        starts, softmaxes = self.offsets[:-1], rows_of(self.offsets)
        logs = linear - np.maximum.reduceat(linear, starts, axis=1)[:, softmaxes]
        logs -= np.log(np.add.reduceat(np.exp(logs), starts, axis=1))[:, softmaxes]
        forms = {"linear": linear, "log": logs, "raw": np.exp(logs)}
        heard = Observations(frames, description.features, forms["raw"][:, : self.offsets[1]])
        return np.hstack([forms[description.form], *(extra_columns(name, heard) for name in description.extras)])

    def _linear(self, frames: Floats) -> Floats:
        reach, blocks = self._spliced, []
        for start in range(0, len(frames), _BLOCK_FRAMES):
            first = max(start - reach, 0)
            stretch = frames[first : start + _BLOCK_FRAMES + reach, : self.description.columns]
            inputs = splice(stretch, reach)[start - first :][:_BLOCK_FRAMES]
            blocks.append(np.hstack([network(inputs) for network in self.networks]))
        return np.concatenate(blocks)

    def save(self, folder: Path) -> None:
        write_atomically(folder / _DESCRIPTION_FILE, self.description.model_dump_json(indent=2))
        for network, name in zip(self.networks, _NETWORK_FILES, strict=True):
            save_record(network, folder / name)

    @classmethod
    def load(cls, folder: Path) -> "Detectors":
        try:
            description = Description.model_validate_json((folder / _DESCRIPTION_FILE).read_bytes())
        except ValidationError as error:
            raise InputError(f"{folder / _DESCRIPTION_FILE}: damaged, or from a newer Senone: {error}") from error
        return cls(description, tuple(load_record(Mlp, folder / name) for name in _NETWORK_FILES))
