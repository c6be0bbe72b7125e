"""The two ends of a long recording and of its transcript, made ready to be aligned with no model."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from senone.alignment.baum_welch import Chain
from senone.arrays import Bools, Floats, Ints, offsets_of, rows_of

PAUSE = 0  # Among the phones.
PHONE_STEPS = 4  # The audio is resampled to this many steps a phone, each of whose two states then lasts two.
_MAX_STEPS = 8000  # Of an excerpt: 2,000 phones, or about three minutes.
_LEAST_HEAD_STEPS, _LEAST_TAIL_STEPS = 4800, 1000
_PAUSE_FRAMES, _KEPT_PAUSE_FRAMES = 20, 8  # Frames are 10 ms apart.
_LEVEL_FRAMES, _MEAN_STEPS = 2000, 400
_DYNAMIC_RANGE = 50  # Of the zeroth cepstrum: about 45 dB.


class Excerpt(NamedTuple):
    """One end of a recording and its transcript, both read from that end inward."""

    steps: Floats  # (T, D) normalised cepstra, zero in pauses
    pauses: Bools  # (T,)
    frames: Ints  # (T,) the frame in the middle of each step
    chain: Chain
    words_before: Ints  # (states,) for the state of a pause, the transcript's words that come before it in time

    def skipping(self, steps: int, states: int) -> "Excerpt":
        chain = Chain._make(column[states:] for column in self.chain)
        return Excerpt(self.steps[steps:], self.pauses[steps:], self.frames[steps:], chain, self.words_before[states:])


def take_excerpts(cepstra: Floats, words: Sequence[Sequence[int]], max_steps: int = _MAX_STEPS) -> list[Excerpt]:
    """The head and, if enough remains, the tail of (frames, D) MFCCs and of the phones of their words.

    Neither, if the frames are too few for the words.
    """
    paused, kept, num_pauses = _find_pauses(cepstra[:, 0])
    lengths = np.array([len(each) for each in words])
    if np.count_nonzero(~paused) < 2 * lengths.sum():
        return []
    total = PHONE_STEPS * (int(lengths.sum()) + num_pauses)
    head = min(max(total // 2, _LEAST_HEAD_STEPS), total, max_steps)
    tail, edges = min(total - head, max_steps), np.linspace(0, len(kept), total + 1)

    # Two states for each phone, and a pause that may be skipped before, between and after the words.
    offsets = offsets_of(np.append(2 * lengths + 1, 1))
    phones = np.insert(np.repeat(np.concatenate(words), 2), offsets_of(2 * lengths), PAUSE).astype(np.int32)
    pause_share, excerpts = float(np.clip(num_pauses / len(words), 0.02, 0.8)), []
    for bounds, way in [(edges[: head + 1], 1), (edges[-tail - 1 :], -1)][: 1 + (tail >= _LEAST_TAIL_STEPS)]:
        steps, frames = _resample(cepstra, paused, kept, bounds)
        own, places = (column[::way][: 2 * len(steps)] for column in (phones, rows_of(offsets)))
        excerpts.append(Excerpt(steps[::way], paused[frames][::way], frames[::way], _chain(own, pause_share), places))
    return excerpts


def _resample(cepstra: Floats, paused: Bools, kept: Ints, bounds: Floats) -> tuple[Floats, Ints]:
    """The normalised mean of the `kept` frames between each two bounds, and the frame in its middle."""
    from scipy.ndimage import uniform_filter1d

    firsts = bounds[:-1].astype(np.int64)
    taken = cepstra[kept[firsts[0] : int(bounds[-1]) + 1]]
    sizes = np.maximum(np.diff(firsts, append=firsts[0] + len(taken)), 1)
    steps = np.add.reduceat(taken, firsts - firsts[0]) / sizes[:, None]
    frames = kept[((bounds[:-1] + bounds[1:]) / 2).astype(np.int64)]
    speech = ~paused[frames, None]
    sums, shares = (uniform_filter1d(each * 1.0, _MEAN_STEPS, axis=0) for each in (steps * speech, speech))
    steps = (steps - sums / np.maximum(shares, 1e-3)) * speech
    return steps / np.maximum(steps.std(axis=0), 1e-3), frames


def _find_pauses(loudness: Floats) -> tuple[Bools, Ints, int]:
    """Which frames lie in pauses, the frames that remain when each pause is shortened, and the number of pauses."""
    quiet = []
    for block in np.array_split(loudness, max(len(loudness) // _LEVEL_FRAMES, 1)):
        low, high = np.percentile(block, [5, 95])
        quiet.append(block <= 0.7 * max(low, high - _DYNAMIC_RANGE) + 0.3 * high)
    starts, ends = np.flatnonzero(np.diff(np.concatenate([[False], *quiet, [False]]))).reshape(-1, 2).T
    starts, ends = (each[ends - starts >= _PAUSE_FRAMES] for each in (starts, ends))

    def within(firsts: Ints, lasts: Ints) -> Bools:
        return np.searchsorted(np.column_stack([firsts, lasts]).ravel(), np.arange(len(loudness)), "right") % 2 == 1

    middles, paused = (starts + ends - _KEPT_PAUSE_FRAMES) // 2, within(starts, ends)
    return paused, np.flatnonzero(~paused | within(middles, middles + _KEPT_PAUSE_FRAMES)), len(starts)


def _chain(phones: Ints, pause_share: float) -> Chain:
    pause = phones == PAUSE
    stay = np.where(pause, 1 - 1 / PHONE_STEPS, 0.5)
    enter = np.roll(1 - stay, 1) * np.where(pause, pause_share, 1)
    skip = np.roll(pause, 1) * 0.5 * (1 - pause_share)
    return Chain(phones.copy(), *(each.astype(np.float32) for each in (stay, enter, skip)))
