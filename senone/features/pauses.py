"""Cutting a long recording into pieces that can be searched one at a time."""

from itertools import pairwise

import numpy as np

from senone.arrays import Floats
from senone.corpus.long_recordings import LONGEST_UNCUT_SECONDS
from senone.features.settings import FeatureSettings

_SHORTEST_SECONDS, _LONGEST_SECONDS = 15, 35
_PAUSE_SECONDS = 0.3  # Longer than the closure of a stop.


def is_long(frames: Floats, settings: FeatureSettings) -> bool:
    return len(frames) * settings.frame_shift > LONGEST_UNCUT_SECONDS


def cut_at_pauses(frames: Floats, settings: FeatureSettings) -> list[slice]:
    """Pieces that cover the raw (frames, dimension), each cut lying at the quietest place within its reach."""
    cuts = [0]
    if is_long(frames, settings):
        shortest, longest, pause = (
            round(seconds / settings.frame_shift) for seconds in (_SHORTEST_SECONDS, _LONGEST_SECONDS, _PAUSE_SECONDS)
        )
        smoothed = np.convolve(loudness(frames, settings), np.hanning(pause + 2), "same")
        while len(frames) - cuts[-1] > longest:
            first = cuts[-1] + shortest
            cuts.append(first + int(smoothed[first : min(cuts[-1] + longest, len(frames) - shortest)].argmin()))
    return [slice(*bounds) for bounds in pairwise([*cuts, len(frames)])]


def loudness(frames: Floats, settings: FeatureSettings) -> Floats:
    """(frames,) something that grows with the log of each raw frame's energy."""
    return frames[:, 0] if settings.kind == "mfcc" or settings.energy else frames[:, : settings.mel_bins].mean(axis=1)
