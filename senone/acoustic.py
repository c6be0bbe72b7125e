"""An acoustic model: a front end, phone HMMs, and something that scores their senones."""

import json
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Literal, Protocol

from senone.arrays import Floats
from senone.features.front_end import FrontEnd
from senone.files import write_atomically
from senone.gmm.adaptation import Adapter
from senone.gmm.mixtures import Mixtures
from senone.gmm.normalisation import Normaliser
from senone.gmm.settings import Adaptation
from senone.gmm.vtln import warp_matrices
from senone.hmm.model import Hmm
from senone.search.pronunciations import Usage
from senone.settings import Settings


class Scorer(Protocol):
    @property
    def num_parameters(self) -> int: ...

    @property
    def subsampling(self) -> int:
        """The frames that one row of scores, and so one step of the search, stands for."""

    @property
    def context(self) -> tuple[int, int]:
        """The frames before and after that a row depends on."""

    def scores(self, frames: Floats) -> Floats:
        """(T, D) to (ceil(T / subsampling), senones) float32 log-likelihoods, up to a constant a row."""

    def save(self, folder: Path) -> None: ...


class _Description(Settings):
    scorer: Literal["gmm", "network"]
    adaptation: Adaptation


@dataclass(frozen=True)
class AcousticModel:
    front_end: FrontEnd
    hmm: Hmm
    scorer: Scorer
    adaptation: Adaptation = "none"
    unadapted: Mixtures | None = None  # The scorer's Gaussians, for frames without a speaker's transform.
    usage: Usage = field(default_factory=Usage)
    normaliser: Normaliser | None = None  # Fits a speaker's transform for a network.

    @property
    def mixtures(self) -> Mixtures:
        assert isinstance(self.scorer, Mixtures)
        return self.scorer

    @cached_property
    def adapter(self) -> Adapter | Normaliser:
        if self.normaliser:
            return self.normaliser
        warps = warp_matrices(self.front_end) if self.adaptation == "vtln" else None
        return Adapter(warps, self.hmm.tree, self.mixtures, self.unadapted or self.mixtures)

    def view(self, transform: Floats | None) -> Scorer:
        """The scorer for frames that have been through this transform of their speaker's, or through none."""
        return self.unadapted if transform is None and self.unadapted else self.scorer

    def save(self, folder: Path) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        scorer: Literal["gmm", "network"] = "gmm" if isinstance(self.scorer, Mixtures) else "network"
        write_atomically(
            folder / "acoustic.json", _Description(scorer=scorer, adaptation=self.adaptation).model_dump_json()
        )
        write_atomically(folder / "usage.json", json.dumps(sorted([*key, count] for key, count in self.usage.items())))
        self.front_end.save(folder)
        self.hmm.save(folder)
        self.scorer.save(folder)
        if self.unadapted:
            self.unadapted.save(folder, "unadapted")
        if self.normaliser:
            self.normaliser.save(folder)

    @classmethod
    def load(cls, folder: Path, finished: bool = True) -> "AcousticModel":
        """An adapted model has no unadapted twin until its training is `finished`."""
        description = _Description.model_validate_json((folder / "acoustic.json").read_bytes())
        scorer: Scorer
        hmm, adapts, unadapted, normaliser = Hmm.load(folder), description.adaptation != "none", None, None
        if description.scorer == "gmm":
            scorer = Mixtures.load(folder)
            unadapted = Mixtures.load(folder, "unadapted") if finished and adapts else None
        else:
            from senone.neural.scorer import NetworkScorer

            scorer = NetworkScorer.load(folder)
            normaliser = Normaliser.load(folder, hmm.tree) if adapts else None
        return cls(
            FrontEnd.load(folder), hmm, scorer, description.adaptation, unadapted, load_usage(folder), normaliser
        )


def load_usage(folder: Path) -> Usage:
    rows = json.loads((folder / "usage.json").read_bytes())
    return Usage({(word, phones, silence): count for word, phones, silence, count in rows})
