"""Finding speech by its loudness, where there is no aligner."""

import numpy as np

from senone.arrays import Floats, Ints
from senone.features.pauses import loudness
from senone.features.settings import FeatureSettings

_SMOOTHING_SECONDS, _MARGIN_SECONDS = 0.05, 0.06  # The margin keeps weak consonants.
_STEADY_DB, _STEADY_SECONDS = 4, 0.4  # What varies less for so long is noise.
_DEPTH_DB = 35  # Speech lies within this of its peak,
_ABOVE_FLOOR = 0.15  # and this share of the way from the quietest frames to that peak.


def speech_frames(raw: Floats, settings: FeatureSettings) -> Ints:
    """Which raw frames are speech, or near it."""
    if not len(raw):
        return np.zeros(0, dtype=np.int64)
    levels = _moving_mean(decibels(raw, settings), round(_SMOOTHING_SECONDS / 2 / settings.frame_shift))
    floor, peak = np.percentile(levels, 5), levels.max()
    steady = np.ptp(levels) < _STEADY_DB and len(raw) * settings.frame_shift > _STEADY_SECONDS
    loud = (levels > max(peak - _DEPTH_DB, floor + _ABOVE_FLOOR * (peak - floor))) & (not steady)
    return np.flatnonzero(_moving_mean(loud.astype(np.float64), round(_MARGIN_SECONDS / settings.frame_shift)))


def decibels(raw: Floats, settings: FeatureSettings) -> Floats:
    """(frames,) up to a constant. The zeroth cepstrum is the mean log energy times the root of the filters' number."""
    scale = settings.mel_bins**-0.5 if settings.kind == "mfcc" and not settings.energy else 1
    return loudness(raw, settings) * (scale * 10 / np.log(10))


def _moving_mean(values: Floats, reach: int) -> Floats:
    return np.convolve(np.pad(values, reach, mode="edge"), np.full(2 * reach + 1, 1 / (2 * reach + 1)), "valid")
