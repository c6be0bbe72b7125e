"""The i-vectors of an utterance that is still growing."""

from collections.abc import Sequence
from copy import copy

import numpy as np

from senone.arrays import Floats
from senone.ivector.extractor import Extractor, Tracker


class StreamIvectors:
    """Online estimates, for which each frame is read once, however often the utterance is asked about."""

    def __init__(self, extractor: Extractor, heard: Sequence[Floats]) -> None:
        self._before = Tracker(extractor, heard)
        self.restart()

    def restart(self) -> None:
        """Forget the utterance, but not what was heard before it."""
        self._tracker = copy(self._before)
        self._rows: Floats = np.zeros((0, self._before.extractor.dimension), np.float32)

    def of(self, raw: Floats) -> Floats:
        """(frames, R) for the utterance so far."""
        self._rows = np.concatenate([self._rows, self._tracker.follow(raw[len(self._rows) :])])
        return self._rows[: len(raw)]
