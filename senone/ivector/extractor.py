"""Raw frames to i-vectors: one for all of a speaker's speech, or one for each frame from the speech before it."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal, NamedTuple

import numpy as np

from senone.arrays import Floats
from senone.files import write_atomically
from senone.gmm.mixtures import Mixtures
from senone.ivector.background import pooled_statistics, statistics
from senone.ivector.observations import STACKED_FRAMES, Basis, less_mean, observe, project
from senone.ivector.pseudo_speakers import pseudo_speakers
from senone.ivector.settings import IvectorSettings
from senone.ivector.subspace import Subspace
from senone.settings import Settings
from senone.tensors import load_record, save_record

PERIOD = 4 * STACKED_FRAMES  # Frames between online estimates.
_BLOCK_FRAMES = 128 * PERIOD


class _Description(Settings):
    version: Literal[1] = 1
    settings: IvectorSettings


class _Arrays(NamedTuple):
    mean: Floats
    projection: Floats
    means: Floats
    loadings: Floats
    scales: Floats


@dataclass(frozen=True)
class Extractor:
    settings: IvectorSettings
    basis: Basis
    background: Mixtures
    subspace: Subspace
    scales: Floats  # (R,) float32: they bring the i-vectors of training to about unit variance

    @property
    def dimension(self) -> int:
        return len(self.scales)

    @property
    def arrays(self) -> _Arrays:
        return _Arrays(*self.basis, self.subspace.means, self.subspace.loadings, self.scales)

    def of_speaker(self, utterances: Sequence[Floats]) -> Floats:
        """(R,) from raw (frames, raw dimension) utterances. The less speech, the nearer to zero."""
        observations = observe(self.basis, np.concatenate(utterances))
        heard = pooled_statistics(self.background, [observations], self.settings.posterior_scale)
        return self.estimates(heard.counts, self.subspace.evidence(heard))[0]

    def of_frames(self, utterances: Sequence[Floats], online: bool, heard: Sequence[Floats] = ()) -> list[Floats]:
        """(frames, R) for each of one speaker's raw utterances, which follow those `heard`."""
        if online:
            tracker = Tracker(self, heard)
            return [tracker.follow(raw) for raw in utterances]
        vector = self.of_speaker([*heard, *utterances])
        return [np.broadcast_to(vector, (len(raw), len(vector))) for raw in utterances]

    def of_training_frames(self, utterances: Sequence[Floats], online: bool) -> list[Floats]:
        """Likewise, but each pseudo-speaker knows nothing of the others."""
        rows: dict[int, Floats] = {}
        for group in pseudo_speakers(list(map(len, utterances)), self.settings.pseudo_speaker_frames):
            rows.update(zip(group, self.of_frames([utterances[index] for index in group], online), strict=True))
        return [rows[index] for index in range(len(utterances))]

    def estimates(self, counts: Floats, evidence: Floats) -> Floats:
        """(stretches, G) and (stretches, R) to (stretches, R) float32 i-vectors."""
        ceiling = self.settings.ceiling_frames * self.settings.posterior_scale
        return (self.subspace.posterior_means(counts, evidence, ceiling) * self.scales).astype(np.float32)

    def save(self, folder: Path) -> None:
        write_atomically(folder / "ivectors.json", _Description(settings=self.settings).model_dump_json(indent=2))
        save_record(self.arrays, folder / "ivectors.safetensors")
        self.background.save(folder, "background")

    @classmethod
    def load(cls, folder: Path) -> "Extractor":
        settings = _Description.model_validate_json((folder / "ivectors.json").read_bytes()).settings
        arrays, background = load_record(_Arrays, folder / "ivectors.safetensors"), Mixtures.load(folder, "background")
        subspace = Subspace(arrays.means, background.variances, arrays.loadings)
        return cls(settings, Basis(arrays.mean, arrays.projection), background, subspace, arrays.scales)


class Tracker:
    """The online i-vector of one speaker. All that it follows is one stream, so where that is cut changes nothing.

    No array of its state is changed in place: a shallow copy can go its own way.
    """

    def __init__(self, extractor: Extractor, heard: Sequence[Floats] = ()) -> None:
        self.extractor = extractor
        width, components = extractor.basis.projection.shape
        self._waiting: Floats = np.zeros((0, width // STACKED_FRAMES), np.float32)  # Less than a period of frames.
        self._observed, self._total = 0, np.zeros(components)
        self._counts, self._evidence = np.zeros(len(extractor.subspace.means)), np.zeros(extractor.dimension)
        self._latest: Floats = np.zeros((1, extractor.dimension), np.float32)
        for raw in heard:
            self.follow(raw)

    def follow(self, raw: Floats) -> Floats:
        """The next (frames, raw dimension) to (frames, R): for each, the estimate at the start of its period."""
        frames = np.concatenate([self._waiting, raw])
        whole, waiting = np.split(frames, [len(frames) - len(frames) % PERIOD])
        blocks = (whole[start : start + _BLOCK_FRAMES] for start in range(0, len(whole), _BLOCK_FRAMES))
        vectors = np.concatenate([self._latest, *map(self._advance, blocks)])
        self._waiting, self._latest = waiting, vectors[-1:]
        return vectors[np.arange(len(frames) - len(raw), len(frames)) // PERIOD]

    def _advance(self, raw: Floats) -> Floats:
        """(periods, R) the estimate after each of some whole periods."""
        extractor, projected = self.extractor, project(self.extractor.basis, raw)
        totals = self._total + projected.cumsum(axis=0, dtype=np.float64)
        observations = less_mean(projected, totals, self._observed + 1 + np.arange(len(totals))[:, None])
        periods = observations.reshape(len(raw) // PERIOD, -1, observations.shape[1])
        heard = statistics(extractor.background, periods, extractor.settings.posterior_scale)
        counts = self._counts + heard.counts.cumsum(axis=0, dtype=np.float64)
        evidence = self._evidence + extractor.subspace.evidence(heard).cumsum(axis=0, dtype=np.float64)
        self._observed, self._total = self._observed + len(totals), totals[-1]
        self._counts, self._evidence = counts[-1], evidence[-1]
        return extractor.estimates(counts, evidence)
