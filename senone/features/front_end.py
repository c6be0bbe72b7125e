"""The chain from raw frames to a model's input. Training, decoding and transcription all run this one."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from senone.arrays import Floats
from senone.features.cmvn import Cmvn, normalise_speaker
from senone.features.context import splice
from senone.features.settings import CmvnSettings, FeatureSettings
from senone.files import write_atomically
from senone.settings import Settings
from senone.tensors import load_record, save_record


class FrontEndSettings(Settings):
    sample_rate: int
    features: FeatureSettings
    cmvn: CmvnSettings


class _Arrays(NamedTuple):
    mean: Floats
    within: Floats
    between: Floats
    projection: Floats


@dataclass(frozen=True)
class FrontEnd:
    """CMVN, splicing, then one matrix, which holds deltas or LDA and MLLT."""

    settings: FrontEndSettings
    cmvn: Cmvn
    projection: Floats  # (spliced dimension, dimension) float32; its height sets how many frames are spliced

    @property
    def context(self) -> int:
        return len(self.projection) // len(self.cmvn.mean) // 2

    @property
    def dimension(self) -> int:
        return self.projection.shape[1]

    def __call__(self, utterances: Sequence[Floats], heard: Sequence[Floats] = ()) -> list[Floats]:
        """One speaker's raw utterances, each (frames, raw dimension), to (frames, dimension).

        Raw frames that were `heard` earlier count toward the speaker's statistics too.
        """
        normalised = normalise_speaker(self.cmvn, self.settings.cmvn, [*heard, *utterances])[len(heard) :]
        return [splice(frames, self.context) @ self.projection for frames in normalised]

    def save(self, folder: Path) -> None:
        write_atomically(folder / "front_end.json", self.settings.model_dump_json(indent=2))
        save_record(_Arrays(*self.cmvn, self.projection), folder / "front_end.safetensors")

    @classmethod
    def load(cls, folder: Path) -> "FrontEnd":
        settings = FrontEndSettings.model_validate_json((folder / "front_end.json").read_bytes())
        arrays = load_record(_Arrays, folder / "front_end.safetensors")
        return cls(settings, Cmvn(arrays.mean, arrays.within, arrays.between), arrays.projection)
