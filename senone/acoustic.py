"""An acoustic model: a front end, phone HMMs, and something that scores their senones."""

import json
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Literal, Protocol

import numpy as np

from senone.arrays import Floats, Ints
from senone.features.front_end import FrontEnd
from senone.files import write_atomically
from senone.gmm.adaptation import Adapter
from senone.gmm.mixtures import Mixtures
from senone.gmm.settings import Adaptation
from senone.hmm.model import Hmm
from senone.search.pronunciations import Usage
from senone.search.scores import TABLE, LinearScores
from senone.settings import Settings


class Scorer(Protocol):
    @property
    def num_parameters(self) -> int: ...

    def scores(self, frames: Floats) -> Floats:
        """(T, D) to (T, senones) float32 log-likelihoods, up to a constant a frame."""

    def save(self, folder: Path) -> None: ...


def search_inputs(scorer: Scorer, frames: Floats, offsets: Ints) -> tuple[Floats, LinearScores]:
    """What a narrow native search reads, for utterances end to end. A GMM is cheapest when scored on demand."""
    if isinstance(scorer, Mixtures):
        return scorer.moments(frames), scorer.linear
    return np.concatenate([scorer.scores(each) for each in np.split(frames, offsets[1:-1]) if len(each)]), TABLE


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

    @property
    def mixtures(self) -> Mixtures:
        assert isinstance(self.scorer, Mixtures)
        return self.scorer

    @cached_property
    def adapter(self) -> Adapter:
        return Adapter(self.adaptation, self.front_end, self.hmm.tree, self.mixtures, self.unadapted or self.mixtures)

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

    @classmethod
    def load(cls, folder: Path, finished: bool = True) -> "AcousticModel":
        """An adapted model has no unadapted twin until its training is `finished`."""
        description = _Description.model_validate_json((folder / "acoustic.json").read_bytes())
        scorer: Scorer
        if description.scorer == "gmm":
            scorer = Mixtures.load(folder)
        else:
            from senone.neural.scorer import NetworkScorer

            scorer = NetworkScorer.load(folder)
        unadapted = Mixtures.load(folder, "unadapted") if finished and description.adaptation != "none" else None
        return cls(
            FrontEnd.load(folder), Hmm.load(folder), scorer, description.adaptation, unadapted, load_usage(folder)
        )


def load_usage(folder: Path) -> Usage:
    rows = json.loads((folder / "usage.json").read_bytes())
    return Usage({(word, phones, silence): count for word, phones, silence, count in rows})
