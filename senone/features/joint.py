"""The raw features of several models from one reading of the audio, which may be a pipe."""

from collections.abc import Sequence

import numpy as np

from senone.arrays import Floats, offsets_of
from senone.features.spectral import FeatureExtractor


class JointExtractor(FeatureExtractor):
    """Each frame holds those of several extractors side by side. The `settings` describe its first columns."""

    def __init__(self, extractors: Sequence[FeatureExtractor]) -> None:
        if len({(each.sample_rate, each.length, each.shift) for each in extractors}) > 1:
            raise ValueError("its members differ in their sample rates or frames")
        super().__init__(extractors[0].settings, extractors[0].sample_rate)
        self._distinct = {each.settings: each for each in extractors}
        starts = offsets_of([settings.dimension for settings in self._distinct])
        self.columns = dict(zip(self._distinct, map(slice, starts, starts[1:]), strict=True))

    def __call__(self, samples: Floats) -> Floats:
        return np.concatenate([extract(samples) for extract in self._distinct.values()], axis=1)
