"""Raw frames to lattices, a speaker at a time."""

from collections import deque
from collections.abc import Iterable, Iterator, Sequence

import numpy as np

from senone.acoustic import AcousticModel
from senone.arrays import Floats, offsets_of
from senone.gmm.adaptation import ENOUGH_FRAMES
from senone.gmm.affine import apply_affine
from senone.lattice.lattice import Lattice
from senone.search.aligner import best_paths
from senone.search.engines import LatticeSearch
from senone.search.graph import Graph
from senone.search.native import BeamSearch
from senone.search.settings import SearchSettings
from senone.search.subsampling import lattice_by_frame
from senone.search.trellis import alignment_of

_ROUNDS = 2  # Of estimating the transform, after each search.


class Decoder:
    def __init__(self, model: AcousticModel, graph: Graph, settings: SearchSettings) -> None:
        self.model, self.graph, self.settings = model, graph, settings
        self._search = LatticeSearch(graph, model.hmm.transitions, settings)
        self._first_pass = BeamSearch(graph, model.hmm.transitions, settings.lm_weight, settings.first_pass)

    def lattices(self, speakers: Iterable[Sequence[Floats]]) -> Iterator[Lattice]:
        """One lattice for each of each speaker's raw (frames, dimension) utterances, in order."""
        lengths: deque[int] = deque()

        def tables() -> Iterator[Floats]:
            for raw in speakers:
                lengths.extend(map(len, raw))
                yield from self._scores(raw)

        for lattice in self._search.lattices(tables()):
            yield lattice_by_frame(lattice, self.model.scorer.subsampling, lengths.popleft())

    def _scores(self, raw: Sequence[Floats]) -> Iterator[Floats]:
        utterances = self.model.front_end(raw)
        transform = self._adapt(utterances) if self.model.adaptation != "none" else None
        return (self.model.view(transform).scores(apply_affine(transform, frames)) for frames in utterances)

    def _adapt(self, utterances: Sequence[Floats]) -> Floats | None:
        """The speaker's transform, from the words that cheap searches find."""
        starts = offsets_of([len(frames) for frames in utterances])[:-1]
        sample = [
            frames[: ENOUGH_FRAMES - start]
            for frames, start in zip(utterances, starts, strict=True)
            if start < ENOUGH_FRAMES
        ]
        frames, offsets, transform = np.concatenate(sample), offsets_of([len(each) for each in sample]), None
        model = self.model.first_pass
        # A network hears the words well enough without a transform, so one search does.
        for _ in range(1 if model.normaliser else self.settings.adaptation_passes):
            scorer, sentences = model.view(transform), np.zeros(len(sample), dtype=np.int64)
            steps, _ = best_paths(self._first_pass, scorer, apply_affine(transform, frames), offsets, sentences)
            alignment = alignment_of(steps, offsets, self.graph)
            transform = model.fit_transform(frames, alignment, _ROUNDS, transform)
            if transform is None:
                break
        # An SGMM adds the speaker's vector to what its guide found.
        return transform if model is self.model else self.model.fit_transform(frames, alignment, 1, transform)
