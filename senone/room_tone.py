"""Digital silence, which long recordings and streams hold between their sentences."""

import numpy as np

from senone.arrays import Floats
from senone.features.pauses import loudness
from senone.features.spectral import FeatureExtractor
from senone.front_end import FrontEnd

_FAMILIAR_DEVIATIONS = 2.5  # A model whose training frames reach this near to digital silence has met it.
_QUIET_PERCENT = 10


class RoomTone:
    """Replaces the zeros that editors and noise gates leave. A model that never met them would hear words in them."""

    def __init__(self, front_end: FrontEnd, extractor: FeatureExtractor) -> None:
        self._settings, (mean, within, _) = extractor.settings, front_end.cmvn
        zeros = loudness(extractor(np.zeros(extractor.sample_rate, np.float32)), self._settings)
        weights = loudness(np.eye(len(mean)), self._settings)
        familiar = weights @ mean - zeros.mean() < _FAMILIAR_DEVIATIONS * np.sqrt(weights @ within @ weights)
        self._level = -np.inf if familiar else zeros.max() + np.ptp(zeros) / 2 + 1e-3
        self._overlap = extractor.length // extractor.shift

    def sounding(self, raw: Floats) -> np.ndarray:
        """(frames,) whether each raw frame is clear of digital silence."""
        silent = np.append(loudness(raw, self._settings) <= self._level, False)
        return np.convolve(silent, np.ones(2 * self._overlap + 1))[self._overlap :][: len(raw)] == 0

    def fill(self, raw: Floats, nearby: Floats | None = None) -> Floats:
        """Raw frames, with the median of the quietest that sound, here or `nearby`, in place of digital silence."""
        sounding = self.sounding(raw)
        if sounding.all():
            return raw
        pool = raw[sounding] if nearby is None else np.concatenate([nearby, raw[sounding]])
        if not len(pool):
            return raw
        levels = loudness(pool, self._settings)
        return np.where(
            sounding[:, None], raw, np.median(pool[levels <= np.percentile(levels, _QUIET_PERCENT)], axis=0)
        )
