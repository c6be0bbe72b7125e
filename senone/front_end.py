"""The chain from raw frames to a model's input. Training, decoding and transcription all run this one."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Literal, NamedTuple

import numpy as np

from senone.arrays import Floats
from senone.features.cmvn import Cmvn, normalise_speaker
from senone.features.context import splice
from senone.features.settings import CmvnSettings, FeatureSettings
from senone.files import write_atomically
from senone.gmm.vtln import warp_matrices
from senone.settings import Settings
from senone.tensors import load_record, save_record

if TYPE_CHECKING:
    from senone.attributes.detectors import Detectors
    from senone.ivector.extractor import Extractor

Estimate = Literal["speaker", "online"]


class FrontEndSettings(Settings):
    sample_rate: int
    features: FeatureSettings
    cmvn: CmvnSettings
    ivectors: Estimate | None = None
    attributes: bool = False


class _Arrays(NamedTuple):
    mean: Floats
    within: Floats
    between: Floats
    projection: Floats


@dataclass(frozen=True)
class FrontEnd:
    """CMVN, splicing, then one matrix, which holds deltas or LDA and MLLT. An i-vector may follow those columns.

    With `detectors`, what is spliced is their outputs for the normalised frames.
    """

    settings: FrontEndSettings
    cmvn: Cmvn
    projection: Floats  # (spliced dimension, dimension) float32; its height sets how many frames are spliced
    ivectors: "Extractor | None" = None
    detectors: "Detectors | None" = None

    @property
    def context(self) -> int:
        """The raw frames to either side that a frame depends on."""
        return self._spliced + (self.detectors.context if self.detectors else 0)

    @property
    def _spliced(self) -> int:
        return len(self.projection) // (self.detectors.dimension if self.detectors else len(self.cmvn.mean)) // 2

    @property
    def dimension(self) -> int:
        return self.projection.shape[1] + (self.ivectors.dimension if self.ivectors else 0)

    def with_ivectors(self, extractor: "Extractor", estimate: Estimate) -> "FrontEnd":
        return replace(self, settings=self.settings.model_copy(update={"ivectors": estimate}), ivectors=extractor)

    def with_detectors(self, detectors: "Detectors", projection: Floats) -> "FrontEnd":
        settings = self.settings.model_copy(update={"attributes": True})
        return replace(self, settings=settings, projection=projection, detectors=detectors)

    def followed_by(self, projection: Floats) -> "FrontEnd":
        """With its frames spliced and projected once more. It must splice none itself."""
        copies = np.eye(len(projection) // self.projection.shape[1], dtype=np.float32)
        return replace(self, projection=np.kron(copies, self.projection) @ projection)

    def __call__(self, utterances: Sequence[Floats], heard: Sequence[Floats] = ()) -> list[Floats]:
        """One speaker's raw utterances, each (frames, raw dimension), to (frames, dimension).

        Raw frames that were `heard` earlier count toward the speaker's statistics too.
        """
        frames = self.without_ivectors(utterances, heard)
        if not self.ivectors:
            return frames
        return _side_by_side(frames, self.ivectors.of_frames(utterances, self.settings.ivectors == "online", heard))

    def for_training(self, utterances: Sequence[Floats]) -> list[Floats]:
        """The same, except that each i-vector comes from a small part of the speaker's speech."""
        frames = self.without_ivectors(utterances)
        if not self.ivectors:
            return frames
        return _side_by_side(frames, self.ivectors.of_training_frames(utterances, self.settings.ivectors == "online"))

    def without_ivectors(self, utterances: Sequence[Floats], heard: Sequence[Floats] = ()) -> list[Floats]:
        """The columns that describe the frame itself."""
        normalised = normalise_speaker(self.cmvn, self.settings.cmvn, [*heard, *utterances])[len(heard) :]
        inputs = map(self.detectors, normalised) if self.detectors else normalised
        return [splice(frames, self._spliced) @ self.projection for frames in inputs]

    def warps(self) -> Floats:
        """(warps, dimension, dimension): what each length of vocal tract does to its frames."""
        return warp_matrices(self.settings.features, self.settings.sample_rate, self.cmvn, self.dimension)

    def save(self, folder: Path) -> None:
        # A release that knows neither can read a front end that has neither.
        unused = {name for name in ("ivectors", "attributes") if not getattr(self.settings, name)}
        write_atomically(folder / "front_end.json", self.settings.model_dump_json(indent=2, exclude=unused))
        save_record(_Arrays(*self.cmvn, self.projection), folder / "front_end.safetensors")
        if self.ivectors:
            self.ivectors.save(folder)
        if self.detectors:
            self.detectors.save(folder)

    @classmethod
    def load(cls, folder: Path) -> "FrontEnd":
        settings = FrontEndSettings.model_validate_json((folder / "front_end.json").read_bytes())
        arrays, ivectors, detectors = load_record(_Arrays, folder / "front_end.safetensors"), None, None
        if settings.ivectors:
            from senone.ivector.extractor import Extractor

            ivectors = Extractor.load(folder)
        if settings.attributes:
            from senone.attributes.detectors import Detectors

            detectors = Detectors.load(folder)
        return cls(settings, Cmvn(arrays.mean, arrays.within, arrays.between), arrays.projection, ivectors, detectors)


def _side_by_side(frames: list[Floats], ivectors: list[Floats]) -> list[Floats]:
    return [np.hstack(pair) for pair in zip(frames, ivectors, strict=True)]
