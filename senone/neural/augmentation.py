"""Distortions of log mel features that stand in for other speakers and microphones."""

from typing import NamedTuple

import numpy as np

from senone.arrays import Bools, Floats
from senone.features.settings import FeatureSettings
from senone.neural.settings import AugmentationSettings

_FRAMES_PER_TIME_MASK = 100
_CHANNEL_RIPPLES = 6
# Scaling frequency by a factor shifts mel m in proportion to 1 - exp(-m / 1127), and 8 kHz is 2.5 * 1127 mel.
_MEL_RANGE = 2.5


class Spectrum(NamedTuple):
    """What the columns of the frames are."""

    bands: range  # The mel bands, if any. The energy comes before them.
    columns: int  # How many describe the frame itself. Those after them describe the speaker.

    @classmethod
    def of(cls, features: FeatureSettings) -> "Spectrum":
        first = int(features.energy)
        return cls(
            range(first, first + features.mel_bins) if features.kind == "fbank" else range(0), features.dimension
        )


def augment(frames: Floats, layout: Spectrum, settings: AugmentationSettings, random: np.random.Generator) -> None:
    """Distort each chunk of (chunks, times, dim) in its own way, in place."""
    chunks, times, dim = frames.shape
    if bands := len(layout.bands):
        columns = slice(layout.bands.start, layout.bands.stop)
        spectrum = frames[:, :, columns]
        if settings.warp:
            spectrum[:] = spectrum @ _warps(random.uniform(-settings.warp, settings.warp, chunks), bands)
        offsets, kept = np.zeros((chunks, 1, dim), np.float32), np.ones((chunks, 1, dim), np.float32)
        offsets[:, 0, : columns.stop] = random.normal(0, settings.gain, (chunks, 1))
        offsets[:, 0, columns] += settings.channel * _smooth_curves(chunks, bands, random)
        for _ in range(settings.frequency_masks):
            kept[:, 0, columns] *= ~_runs(chunks, bands, settings.frequency_mask, random)
        frames += offsets
        frames *= kept
    for _ in range(max(round(times / _FRAMES_PER_TIME_MASK), 1)):
        frames[_runs(chunks, times, settings.time_mask, random), : layout.columns] = 0


def _warps(shifts: Floats, bands: int) -> Floats:
    """(chunks, bands, bands) matrices that resample a spectrum, shifting its top by `shifts` bands."""
    band = np.arange(bands, dtype=np.float32)
    reach = -np.expm1(-_MEL_RANGE * (band + 1) / bands)
    sources = np.clip(band + shifts.astype(np.float32)[:, None] * reach / reach[-1], 0, bands - 1)
    return np.maximum(0, 1 - np.abs(band[:, None] - sources[:, None, :]))


def _smooth_curves(chunks: int, bands: int, random: np.random.Generator) -> Floats:
    """(chunks, bands) sums of slow cosines, of unit variance."""
    ripples = np.arange(1, _CHANNEL_RIPPLES + 1)[:, None]
    cosines = np.cos(np.pi * ripples * (np.arange(bands) + 0.5) / bands) / np.sqrt(ripples)
    return random.normal(size=(chunks, _CHANNEL_RIPPLES)) @ cosines / np.sqrt(0.5 * np.sum(1 / ripples))


def _runs(chunks: int, length: int, longest: int, random: np.random.Generator) -> Bools:
    """(chunks, length) with one run of True in each row, never more than half of it."""
    widths = random.integers(min(longest, length // 2) + 1, size=(chunks, 1))
    positions = np.arange(length) - random.integers(length - widths + 1)
    return (positions >= 0) & (positions < widths)
