"""Acoustic scores of frames as they arrive, with online mean normalisation and speaker adaptation."""

from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from senone.acoustic import AcousticModel
from senone.arrays import Floats, Ints, offsets_of
from senone.errors import InputError
from senone.gmm.affine import apply_affine
from senone.search.graph import Graph
from senone.search.trellis import alignment_of

if TYPE_CHECKING:
    from senone.ivector.stream import StreamIvectors

_MEMORY_FRAMES = 6000  # The mean, the transform and the i-vector follow the last minute of speech.


class OnlineScorer:
    """The mean that is removed from a frame is that of the utterances before it and of its own so far.

    So is its i-vector, even for a model that otherwise has one for a whole speaker.
    """

    def __init__(self, model: AcousticModel) -> None:
        settings = model.front_end.settings
        if settings.features.pitch:
            raise InputError("This model cannot stream: its pitch features look at the whole utterance.")
        self.subsampling = model.scorer.subsampling
        self.before, self.after = (frames + model.front_end.context for frames in model.scorer.context)
        self.before += -self.before % self.subsampling
        self.model, self.front_end, self._remembers = model, model.front_end, settings.cmvn.scope == "speaker"
        if settings.cmvn.scope == "utterance":  # An utterance's pieces must still share their statistics.
            cmvn = settings.cmvn.model_copy(update={"scope": "speaker"})
            self.front_end = replace(model.front_end, settings=settings.model_copy(update={"cmvn": cmvn}))
        self.heard: list[Floats] = []  # Raw frames of earlier utterances.
        self._paths: list[Ints] = []  # The steps of their best paths.
        self._transform: Floats | None = None
        self._stale = False
        self._ivectors: StreamIvectors | None = None

    def scores(self, raw: Floats, first: int, end: int) -> Floats:
        """The rows of scores for `raw[first:end]`, where `raw` is the utterance so far. A row starts at `first`.

        With `first` at 0 it may be another utterance. Otherwise it continues that of the last call.
        """
        start = max(first - self.before, 0)
        heard = [*(self.heard if self._remembers else ()), raw[:start]]
        (frames,) = self.front_end.without_ivectors([raw[start:]], heard)
        if extractor := self.front_end.ivectors:
            from senone.ivector.stream import StreamIvectors

            self._ivectors = self._ivectors or StreamIvectors(extractor, self.heard)
            if not first:
                self._ivectors.restart()
            frames = np.hstack([frames, self._ivectors.of(raw)[start:]])
        table = self.model.view(self._transform).scores(apply_affine(self._transform, frames))
        return table[(first - start) // self.subsampling : -((start - end) // self.subsampling)]

    def remember(self, raw: Floats, path: Ints) -> None:
        """Take note of a finished utterance's raw frames, and of the step that each took."""
        self.heard.append(raw)
        self._paths.append(path)
        while sum(map(len, self.heard[1:])) >= _MEMORY_FRAMES:
            del self.heard[0], self._paths[0]
        self._stale, self._ivectors = self.model.adaptation != "none", None

    def adapt(self, graph: Graph) -> None:
        """Fit the speaker's transform to what has been heard, if the model has one and there is news."""
        if self._stale:
            offsets = offsets_of(list(map(len, self._paths)))
            alignment = alignment_of(np.concatenate(self._paths), offsets, graph)
            frames = np.concatenate(self.model.front_end(self.heard))
            self._transform, self._stale = self.model.adapter.estimate(frames, alignment, self._transform), False
