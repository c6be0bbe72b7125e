"""Raw frames to lattices, a speaker at a time."""

from collections.abc import Iterable, Iterator, Sequence

import numpy as np

from senone.acoustic import AcousticModel, Scorer, search_inputs
from senone.arrays import Floats, offsets_of
from senone.gmm.adaptation import ENOUGH_FRAMES
from senone.gmm.affine import apply_affine
from senone.lattice.lattice import Lattice
from senone.search.engines import LatticeSearch
from senone.search.graph import Graph
from senone.search.native import BeamSearch
from senone.search.settings import SearchSettings
from senone.search.trellis import alignment_of


class Decoder:
    def __init__(self, model: AcousticModel, graph: Graph, settings: SearchSettings) -> None:
        self.model, self.graph, self.settings = model, graph, settings
        self._search = LatticeSearch(graph, model.hmm.transitions, settings)
        self._first_pass = BeamSearch(graph, model.hmm.transitions, settings.lm_weight, settings.first_pass)

    def lattices(self, speakers: Iterable[Sequence[Floats]]) -> Iterator[Lattice]:
        """One lattice for each of each speaker's raw (frames, dimension) utterances, in order."""
        return self._search.lattices(table for utterances in speakers for table in self._scores(utterances))

    def _scores(self, raw: Sequence[Floats]) -> Iterator[Floats]:
        utterances = self.model.front_end(raw)
        transform = self._adapt(utterances) if self.model.adaptation != "none" else None
        for frames in utterances:
            scorer, frames = self._view(frames, transform)
            yield scorer.scores(frames) if len(frames) else np.zeros((0, self.model.hmm.tree.num_senones), np.float32)

    def _view(self, frames: Floats, transform: Floats | None) -> tuple[Scorer, Floats]:
        if transform is None:
            return self.model.unadapted or self.model.scorer, frames
        return self.model.scorer, apply_affine(transform, frames)

    def _adapt(self, utterances: Sequence[Floats]) -> Floats | None:
        """The speaker's transform, from the words that cheap searches find."""
        starts = offsets_of([len(frames) for frames in utterances])[:-1]
        sample = [
            frames[: ENOUGH_FRAMES - start]
            for frames, start in zip(utterances, starts, strict=True)
            if start < ENOUGH_FRAMES
        ]
        frames, offsets, transform = np.concatenate(sample), offsets_of([len(each) for each in sample]), None
        for _ in range(self.settings.adaptation_passes):
            inputs = search_inputs(*self._view(frames, transform), offsets)
            steps, _ = self._first_pass.best_paths(*inputs, offsets, np.zeros(len(sample), dtype=np.int64))
            alignment = alignment_of(steps, offsets, self.graph)
            for _ in range(2):  # The second estimate sees better-chosen Gaussians.
                transform = self.model.adapter.estimate(frames, alignment, transform)
            if transform is None:
                break
        return transform
