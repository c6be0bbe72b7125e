"""Pitch features, after Ghahremani et al., "A pitch extraction algorithm tuned for ASR" (ICASSP 2014).

Every frame gets a pitch, voiced or not: a Viterbi search finds a smooth path through the peaks of the normalised
cross-correlation (NCCF), and bridges the stretches that have none. The constants are the paper's.
"""

from dataclasses import dataclass
from functools import cache

import numba
import numpy as np
import soxr

from senone.arrays import Floats, Ints
from senone.features.context import moving_sum

MIN_HZ, MAX_HZ = 50.0, 400.0
_RATE = 4000
_WINDOW = 100  # Samples at _RATE.
_SINC_WIDTH = 5
_LAGS = np.arange(int(_RATE / MAX_HZ) - _SINC_WIDTH + 1, int(_RATE / MIN_HZ) + _SINC_WIDTH)  # Measured.
_CANDIDATE_HZ = np.geomspace(MIN_HZ, MAX_HZ, 210)  # Searched: 1% apart, and few enough to number with a byte.
_BALLAST = 7000.0  # Damps the NCCF of quiet frames, so that they do not steer the path.
_SOFT_MIN_HZ = 10.0  # Favours the shortest of equally good periods.
_JUMP_COST = 0.1  # For the square of a change of log pitch between frames 10 ms apart.
_MEAN_SECONDS = 0.75  # On each side of a frame.


@dataclass(frozen=True)
class PitchTrack:
    hz: Floats  # (frames,)
    nccf: Floats  # (frames,) at that pitch: near 1 where voiced.


def pitch_features(
    samples: Floats, sample_rate: int, num_frames: int, frame_shift: float, frame_length: float
) -> Floats:
    """(frames, 3) voicing, log pitch less its local mean, and its delta. As in Kaldi, voicing is lower where voiced."""
    if num_frames == 0:
        return np.zeros((0, 3), np.float32)
    track = track_pitch(samples, sample_rate, num_frames, frame_shift, frame_length)
    log_pitch = np.log(track.hz)
    weights = _voicing_probability(track.nccf)
    reach = round(_MEAN_SECONDS / frame_shift)
    mean = moving_sum(weights * log_pitch, reach) / moving_sum(weights, reach)
    delta = np.correlate(np.pad(log_pitch, 2, mode="edge"), np.arange(-2, 3) / 10)
    voicing = (1.0001 - track.nccf) ** 0.15 - 1
    return np.stack([2 * voicing, 2 * (log_pitch - mean), 10 * delta], axis=1).astype(np.float32)


def track_pitch(
    samples: Floats, sample_rate: int, num_frames: int, frame_shift: float, frame_length: float
) -> PitchTrack:
    """The pitch of frames centred at `i * frame_shift + frame_length / 2` seconds."""
    centres = np.rint((np.arange(num_frames) * frame_shift + frame_length / 2) * _RATE).astype(np.int64)
    signal = soxr.resample(np.ascontiguousarray(samples, np.float32), sample_rate, _RATE, quality="LQ")
    span = _WINDOW + int(_LAGS[-1])
    # Half a span of padding puts the start of each frame's span at its centre's old index.
    padded = np.pad(signal, (span // 2, span + max(0, int(centres.max(initial=0)) - len(signal))))
    padded = np.convolve(padded, np.array([0.25, 0.5, 0.25], np.float32), mode="same")  # Keeps to about 1 kHz.
    products, energies = np.empty((2, num_frames, len(_LAGS)), np.float32)
    _correlate(padded, centres, _LAGS, np.empty(span, np.float32), np.zeros(span + 1), products, energies)

    power = float(padded[span // 2 :][: max(1, len(signal))].var())
    tiny = 1e-30
    interpolation = _interpolation()
    gains = (products / np.sqrt(energies + np.float32(_BALLAST * (power * _WINDOW) ** 2 + tiny))) @ interpolation
    gains *= 1 - _SOFT_MIN_HZ / _CANDIDATE_HZ.astype(np.float32)
    jump_cost = _JUMP_COST * np.log(_CANDIDATE_HZ[1] / _CANDIDATE_HZ[0]) ** 2 * (0.01 / frame_shift) ** 2
    path = smoothest_path(gains, jump_cost)
    nccf = np.einsum("fl,fl->f", products / np.sqrt(energies + np.float32(tiny)), interpolation.T[path])
    return PitchTrack(_CANDIDATE_HZ[path], np.clip(nccf.astype(np.float64), -1, 1))


def smoothest_path(gains: Floats, jump_cost: float) -> Ints:
    """(frames,) the path through (frames, up to 256 states) with the most gain less `jump_cost * jump ** 2`."""
    frames, states = gains.shape
    path = np.zeros(frames, np.int64)
    if frames:
        sources = np.empty(gains.shape, np.uint8)
        _viterbi(gains, jump_cost, np.zeros((2, states)), np.zeros(states, np.int64), sources, path)
    return path


@cache
def _interpolation() -> Floats:
    """(lags, candidates) a windowed sinc that reads the NCCF between whole lags."""
    distance = _LAGS[:, None] - _RATE / _CANDIDATE_HZ
    window = np.cos(np.pi / 2 * np.minimum(np.abs(distance) / _SINC_WIDTH, 1)) ** 2
    return np.where(window > 1e-9, np.sinc(distance) * window, 0).astype(np.float32)


def _voicing_probability(nccf: Floats) -> Floats:
    size = np.abs(nccf)
    log_odds = -5.2 + 5.4 * np.exp(7.5 * (size - 1)) + 4.8 * size - 2 * np.exp(-10 * size)
    return 1 / (1 + np.exp(-log_odds - 4.2 * np.exp(20 * (size - 1))))


@numba.njit(cache=True, nogil=True, fastmath=True)
def _correlate(
    signal: Floats, starts: Ints, lags: Ints, span: Floats, squares: Floats, products: Floats, energies: Floats
) -> None:
    """For two windows a lag apart, about the middle of each span: their inner product, and their energies' product."""
    for frame in range(len(starts)):
        source = signal[starts[frame] :]
        mean = 0.0
        for i in range(len(span)):
            mean += source[i]
        mean /= len(span)
        for i in range(len(span)):
            span[i] = source[i] - mean
            squares[i + 1] = squares[i] + span[i] * span[i]
        for column in range(len(lags)):
            early = (lags[-1] - lags[column]) // 2
            late = early + lags[column]
            first, second = span[early:], span[late:]
            product = np.float32(0)
            for i in range(_WINDOW):
                product += first[i] * second[i]
            products[frame, column] = product
            early_energy = squares[early + _WINDOW] - squares[early]
            energies[frame, column] = early_energy * (squares[late + _WINDOW] - squares[late])


@numba.njit(cache=True, nogil=True, error_model="numpy")
def _viterbi(gains: Floats, jump_cost: float, work: Floats, hull: Ints, sources: Ints, path: Ints) -> None:
    """Costs are in units of `jump_cost`. Reaching j from i costs j * j + (cost[i] + i * i) - 2 * i * j, so the best
    sources lie on the lower convex hull of cost[i] + i * i, and a frame takes time linear in the number of states."""
    frames, states = gains.shape
    costs, heights = work[0], work[1]
    for frame in range(frames):
        size = 0
        for state in range(states):
            height = costs[state] + state * state
            while size > 1:
                rise, run = heights[size - 1] - heights[size - 2], hull[size - 1] - hull[size - 2]
                if rise * (state - hull[size - 1]) < (height - heights[size - 1]) * run:
                    break
                size -= 1
            hull[size], heights[size] = state, height
            size += 1
        best = 0
        for state in range(states):
            while best + 1 < size and heights[best + 1] - heights[best] < 2 * state * (hull[best + 1] - hull[best]):
                best += 1
            sources[frame, state] = hull[best]
            costs[state] = heights[best] + state * (state - 2 * hull[best]) - gains[frame, state] / jump_cost
    last = states // 2  # Where nothing is voiced, the path stays mid-range.
    for state in range(states):
        if costs[state] < costs[last]:
            last = state
    for frame in range(frames - 1, -1, -1):
        path[frame] = last
        last = sources[frame, last]
