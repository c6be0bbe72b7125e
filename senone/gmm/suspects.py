"""How badly utterances fit their transcripts.

The evidence is the shortfall of each aligned frame: how much better the best of all senones explains it than the senone
that the transcript forces on it. Speech forced into silence, or into other words, falls far short.
"""

from typing import NamedTuple

import numpy as np

from senone.arrays import Floats, Ints, offsets_of, ranges_of, rows_of, sum_rows
from senone.gmm.mixtures import Gaussians, Mixtures

_STRIDE = 3  # Neighbouring frames say much the same.
_MOST_SAMPLES = 128  # Frames of one utterance.
_BLOCK_FRAMES = 256
_STRETCH = 9  # Samples that are averaged to find the worst place.
_DEVIATIONS_PER_MAD = 1.4826


class Misfit(NamedTuple):
    shortfalls: Floats  # (utterances,) the mean, in nats a frame; infinite without an alignment
    worst_frames: Ints  # (utterances,) the middle of the stretch that fits worst


def single_gaussians(mixtures: Mixtures) -> Mixtures:
    """Each senone as one diagonal Gaussian. That is cheap, and too blunt to have learnt a wrong transcript by heart."""
    offsets, weights, means, _ = mixtures.gaussians
    senones, count = rows_of(offsets), len(offsets) - 1
    centres = sum_rows(means * weights[:, None], senones, count)
    variances = sum_rows((mixtures.variances + np.square(means - centres[senones])) * weights[:, None], senones, count)
    return Mixtures(Gaussians(np.arange(count + 1, dtype=np.int32), np.ones(count, np.float32), centres, variances))


def measure_misfit(mixtures: Mixtures, frames: Floats, senones: Ints, lengths: Ints) -> Misfit:
    """From (T, D) aligned frames, their (T,) senones, and the (utterances,) number of them that each utterance has."""
    counts = np.minimum(-(-lengths // _STRIDE), _MOST_SAMPLES)
    bounds = offsets_of(counts)
    owners = rows_of(bounds)
    places = (2 * ranges_of(np.zeros_like(counts), counts) + 1) * lengths[owners] // (2 * counts[owners])
    rows = offsets_of(lengths)[owners] + places
    shortfalls = _shortfalls(single_gaussians(mixtures), frames[rows], senones[rows])
    misfit = Misfit(np.full(len(lengths), np.inf), np.zeros(len(lengths), dtype=np.int64))
    for index in np.flatnonzero(counts):
        own = shortfalls[bounds[index] : bounds[index + 1]]
        stretches = np.convolve(own, np.ones(min(_STRETCH, len(own))), "same")
        misfit.shortfalls[index], misfit.worst_frames[index] = own.mean(), places[bounds[index] + stretches.argmax()]
    return misfit


def standard_scores(shortfalls: Floats) -> Floats:
    """Standard deviations above the typical utterance, by medians, so that the suspects do not set the scale."""
    finite = shortfalls[np.isfinite(shortfalls)]
    if not len(finite):
        return shortfalls
    typical = np.median(finite)
    return (shortfalls - typical) / (_DEVIATIONS_PER_MAD * np.median(np.abs(finite - typical)) or 1)


def _shortfalls(single: Mixtures, frames: Floats, senones: Ints) -> Floats:
    shortfalls = np.empty(len(frames))
    for start in range(0, len(frames), _BLOCK_FRAMES):
        block = slice(start, start + _BLOCK_FRAMES)
        scores = single.moments(frames[block]) @ single.linear.coefficients.T
        scores += single.linear.constants
        shortfalls[block] = scores.max(axis=1) - scores[np.arange(len(scores)), senones[block]]
    return shortfalls
