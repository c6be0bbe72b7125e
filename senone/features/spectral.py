"""Log mel filter banks and MFCCs, by Kaldi's definitions, from batched FFTs."""

from functools import cache

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from senone.arrays import Floats
from senone.errors import InputError
from senone.features.settings import FeatureSettings

_PREEMPHASIS = 0.97
_LIFTER = 22
_FLOOR = np.finfo(np.float32).eps
_BLOCK_FRAMES = 128  # A block's spectra stay in the processor's cache.


def mel(hz: Floats | float) -> Floats:
    return 1127 * np.log1p(np.divide(hz, 700))


def mel_edges(settings: FeatureSettings, sample_rate: int) -> Floats:
    """(mel_bins + 2,) in mels: filter `i` rises from edge `i`, peaks at `i + 1` and ends at `i + 2`."""
    high_hz = min(settings.high_hz or np.inf, sample_rate / 2)
    if high_hz <= settings.low_hz:
        raise InputError(f"low_hz is {settings.low_hz:g}, but audio at {sample_rate} Hz ends at {high_hz:g} Hz")
    return np.linspace(mel(settings.low_hz), mel(high_hz), settings.mel_bins + 2)


def cepstral_matrix(settings: FeatureSettings) -> Floats:
    """(mel_bins, cepstra) the orthonormal DCT, liftered."""
    orders, bins = np.arange(settings.cepstra), np.arange(settings.mel_bins)
    dct = np.sqrt(2 / len(bins)) * np.cos(np.pi / len(bins) * np.outer(bins + 0.5, orders))
    dct[:, 0] /= np.sqrt(2)
    return dct * (1 + _LIFTER / 2 * np.sin(np.pi * orders / _LIFTER))


@cache
def _dither_noise() -> Floats:
    # The same noise for every file, so that features depend on the audio alone.
    return np.random.RandomState(0).standard_normal(65_521).astype(np.float32)


class FeatureExtractor:
    """Audio to raw frames. Frame `i` covers samples `i * shift` to `i * shift + length`."""

    def __init__(self, settings: FeatureSettings, sample_rate: int) -> None:
        self.settings, self.sample_rate = settings, sample_rate
        self.length = int(sample_rate * settings.frame_length + 1e-6)
        self.shift = int(sample_rate * settings.frame_shift + 1e-6)
        self._fft_size = 1 << (self.length - 1).bit_length()
        self._window = (np.hanning(self.length) ** 0.85).astype(np.float32)
        edges = mel_edges(settings, sample_rate)
        mels = mel(np.fft.rfftfreq(self._fft_size, 1 / sample_rate))[:, None]
        triangles = 1 - np.abs(mels - edges[1:-1]) / (edges[1] - edges[0])
        # (2 * FFT bins, mel_bins): each row twice, to sum squared real and imaginary parts in the same product.
        self._filters = np.repeat(triangles.clip(0), 2, axis=0).astype(np.float32)
        self._cepstral = cepstral_matrix(settings).astype(np.float32) if settings.kind == "mfcc" else None

    @property
    def frame_seconds(self) -> float:
        return self.shift / self.sample_rate

    def __call__(self, samples: Floats) -> Floats:
        """(samples,) in [-1, 1] to (frames, dimension) float32."""
        settings = self.settings
        if len(samples) < self.length:
            return np.zeros((0, settings.dimension), dtype=np.float32)
        signal = samples.astype(np.float32) * np.float32(32768)
        if settings.dither:
            signal += np.resize(_dither_noise() * np.float32(settings.dither), len(signal))
        frames, energy = self._log_mel(signal)
        if self._cepstral is not None:
            frames = frames @ self._cepstral
        if settings.energy:
            frames = np.column_stack([energy, frames if self._cepstral is None else frames[:, 1:]])
        if settings.pitch:
            from senone.features.pitch import pitch_features

            pitch = pitch_features(samples, self.sample_rate, len(frames), self.frame_seconds, settings.frame_length)
            frames = np.column_stack([frames, pitch.astype(np.float32)])
        return frames

    def _log_mel(self, signal: Floats) -> tuple[Floats, Floats]:
        """(frames, mel_bins) log filter outputs and (frames,) log energies."""
        from scipy.fft import rfft

        # The window is zero at a frame's first sample, so the whole signal can be pre-emphasised at once.
        emphasised = signal.copy()
        emphasised[1:] -= np.float32(_PREEMPHASIS) * signal[:-1]
        plain, tilted = (sliding_window_view(x, self.length)[:: self.shift] for x in (signal, emphasised))
        means = plain.mean(axis=1, keepdims=True)
        power = np.empty((len(plain), self.settings.mel_bins), dtype=np.float32)
        energy = np.ones(len(plain), dtype=np.float32)
        padded = np.zeros((min(_BLOCK_FRAMES, len(plain)), self._fft_size), dtype=np.float32)
        for start in range(0, len(plain), _BLOCK_FRAMES):
            block = slice(start, start + _BLOCK_FRAMES)
            if self.settings.energy:
                centred = plain[block] - means[block]
                energy[block] = np.einsum("ij,ij->i", centred, centred)
            centred = tilted[block] - np.float32(1 - _PREEMPHASIS) * means[block]
            np.multiply(centred, self._window, out=padded[: len(centred), : self.length])
            parts = rfft(padded[: len(centred)]).view(np.float32)
            np.matmul(np.square(parts, out=parts), self._filters, out=power[block])
        return np.log(np.maximum(power, _FLOOR)), np.log(np.maximum(energy, _FLOOR))
