"""An acoustic model: a front end, phone HMMs, and something that scores their senones."""

import json
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from senone.arrays import Floats
from senone.files import write_atomically
from senone.front_end import FrontEnd
from senone.gmm.adaptation import Adapter
from senone.gmm.mixtures import Mixtures
from senone.gmm.normalisation import Normaliser
from senone.gmm.settings import Adaptation
from senone.hmm.alignment import Alignment
from senone.hmm.model import Hmm
from senone.hmm.scores import Scorer
from senone.language.lexicon import Usage
from senone.settings import Settings

if TYPE_CHECKING:
    from senone.sgmm.adaptation import VectorAdapter


class _Description(Settings):
    scorer: str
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
    guide: Mixtures | None = None  # Does so for an SGMM. It is then these Gaussians that `unadapted` is the twin of.

    @property
    def mixtures(self) -> Mixtures:
        assert isinstance(self.scorer, Mixtures)
        return self.scorer

    @cached_property
    def first_pass(self) -> "AcousticModel":
        """The model for the cheap searches that a speaker's transform comes from."""
        return replace(self, scorer=self.guide, guide=None) if self.guide else self

    @cached_property
    def adapter(self) -> "Adapter | Normaliser | VectorAdapter":
        if self.normaliser:
            return self.normaliser
        if self.guide:
            from senone.sgmm.adaptation import VectorAdapter
            from senone.sgmm.scorer import Sgmm

            assert isinstance(self.scorer, Sgmm)
            return VectorAdapter(self.scorer, Adapter(None, self.hmm.tree, self.guide, self.unadapted or self.guide))
        warps = self.front_end.warps() if self.adaptation == "vtln" else None
        return Adapter(warps, self.hmm.tree, self.mixtures, self.unadapted or self.mixtures)

    def fit_transform(
        self, frames: Floats, alignment: Alignment, rounds: int, transform: Floats | None = None
    ) -> Floats | None:
        """One speaker's, from aligned (T, D) frames, or None for too few. Each round sees better-chosen Gaussians."""
        for _ in range(1 if self.normaliser else rounds):  # A normaliser has no Gaussians to choose among.
            transform = self.adapter.estimate(frames, alignment, transform)
        return transform

    def view(self, transform: Floats | None) -> Scorer:
        """The scorer for frames that have been through this transform of their speaker's, or through none."""
        return self.unadapted if transform is None and self.unadapted else self.scorer

    def save(self, folder: Path) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        description = _Description(scorer=self.scorer.kind, adaptation=self.adaptation)
        write_atomically(folder / "acoustic.json", description.model_dump_json())
        write_atomically(folder / "usage.json", json.dumps(sorted([*key, count] for key, count in self.usage.items())))
        self.front_end.save(folder)
        self.hmm.save(folder)
        self.scorer.save(folder)
        if self.unadapted:
            self.unadapted.save(folder, "unadapted")
        if self.normaliser:
            self.normaliser.save(folder)
        if self.guide:
            self.guide.save(folder)

    @classmethod
    def load(cls, folder: Path, finished: bool = True) -> "AcousticModel":
        """An adapted model has no unadapted twin until its training is `finished`."""
        description = _Description.model_validate_json((folder / "acoustic.json").read_bytes())
        kind, adapts, hmm = description.scorer, description.adaptation != "none", Hmm.load(folder)
        has_gaussians = kind in ("gmm", "sgmm")
        return cls(
            FrontEnd.load(folder),
            hmm,
            _load_scorer(kind, folder),
            description.adaptation,
            Mixtures.load(folder, "unadapted") if adapts and has_gaussians and finished else None,
            load_usage(folder),
            Normaliser.load(folder, hmm.tree) if adapts and not has_gaussians else None,
            Mixtures.load(folder) if kind == "sgmm" else None,
        )


def _load_scorer(kind: str, folder: Path) -> Scorer:
    """Each is imported only when it is needed, and by name, so that cache keys cover it."""
    if kind == "gmm":
        return Mixtures.load(folder)
    if kind == "sgmm":
        from senone.sgmm.scorer import Sgmm

        return Sgmm.load(folder)
    if kind == "network":
        from senone.neural.scorer import NetworkScorer

        return NetworkScorer.load(folder)
    if kind == "crf":
        from senone.crf.scorer import CrfScorer

        return CrfScorer.load(folder)
    raise ValueError(f"acoustic.json names the scorer {kind!r}, which this release of Senone does not have")


def load_usage(folder: Path) -> Usage:
    rows = json.loads((folder / "usage.json").read_bytes())
    return Usage({(word, phones, silence): count for word, phones, silence, count in rows})
