"""Forward-backward through a long chain of states, in a band that follows the likely ones."""

from typing import NamedTuple

import numba
import numpy as np

from senone.arrays import Floats, Ints

BAND = 500
_USUAL_SPEED, _FOLLOWING_STEPS = 0.5, 200  # The band never goes back, so it must not run after every jump.
JUMP = 1e-16  # At each step, to each state of the band. It gets a path past speech or words that the other side lacks.


class Chain(NamedTuple):
    """A left-to-right HMM. A path starts in one of its first two states, and may end in any."""

    phones: Ints  # (states,) int32 columns of the likelihoods
    stay: Floats  # (states,) float32 probabilities of reaching a state from itself,
    enter: Floats  # from the one before,
    skip: Floats  # and from the one before that


class Posteriors(NamedTuple):
    occupancy: Floats  # (steps, phones)
    best: Ints  # (steps,) the likeliest state
    sureness: Floats  # (steps,) its posterior


def posteriors(chain: Chain, likelihoods: Floats, band: int = BAND) -> Posteriors:
    """For (steps, phones) float32 likelihoods, none of which is near zero."""
    steps, states = len(likelihoods), len(chain.phones)
    alphas, lows = np.empty((steps, min(band, states)), np.float32), np.zeros(steps, np.int64)
    found = Posteriors(np.zeros_like(likelihoods), np.zeros(steps, np.int64), np.zeros(steps, np.float32))
    padded = Chain._make(np.pad(column, (0, 2)) for column in chain)
    _forward(padded, likelihoods, np.float32(JUMP), np.zeros(states + 2, np.float32), alphas, lows)
    _backward(padded, likelihoods, np.float32(JUMP), np.zeros(states + 2, np.float32), alphas, lows, found)
    return found


@numba.njit(cache=True, nogil=True, fastmath=True)
def _forward(chain: Chain, likelihoods: Floats, jump: np.float32, before: Floats, alphas: Floats, lows: Ints) -> None:
    """Fill `alphas` (steps, band), whose first state at each step is in `lows`. `before` has state `s` at `s + 2`."""
    band, low, centre = alphas.shape[1], 0, 0.0
    for step in range(len(likelihoods)):
        lows[step], row, emit = low, alphas[step], likelihoods[step]
        stay, enter, skip, phones = chain.stay[low:], chain.enter[low:], chain.skip[low:], chain.phones[low:]
        same, one_back, two_back = before[low + 2 :], before[low + 1 :], before[low:]
        for i in range(band):
            row[i] = stay[i] * same[i] + enter[i] * one_back[i] + skip[i] * two_back[i] + jump
        if step == 0:
            row[:2] += 0.5
        total, moment = np.float32(0), np.float32(0)
        for i in range(band):
            row[i] *= emit[np.uint32(phones[i])]
            total += row[i]
            moment += row[i] * np.float32(i)
        scale = np.float32(1) / total
        for i in range(band):
            row[i] *= scale
            same[i] = row[i]
        two_back[0] = two_back[1] = 0
        centre += _USUAL_SPEED + (low + float(moment * scale) - centre) / _FOLLOWING_STEPS
        low = min(max(int(centre) - band // 2, low), len(before) - 2 - band)


@numba.njit(cache=True, nogil=True, fastmath=True)
def _backward(
    chain: Chain, likelihoods: Floats, jump: np.float32, after: Floats, alphas: Floats, lows: Ints, found: Posteriors
) -> None:
    """`after` holds each state's beta times its likelihood, one step later, and sums to one."""
    band = alphas.shape[1]
    for step in range(len(likelihoods) - 1, -1, -1):
        low, row, emit, occupancy = lows[step], alphas[step], likelihoods[step], found.occupancy[step]
        stay, enter, skip, phones = chain.stay[low:], chain.enter[low + 1 :], chain.skip[low + 2 :], chain.phones[low:]
        same, one_on, two_on = after[low:], after[low + 1 :], after[low + 2 :]
        total, mass, peak, best = np.float32(0), np.float32(0), np.float32(0), 0
        for i in range(band):
            beta = stay[i] * same[i] + enter[i] * one_on[i] + skip[i] * two_on[i] + jump
            share, phone = row[i] * beta, np.uint32(phones[i])
            same[i] = beta * emit[phone]
            total += same[i]
            occupancy[phone] += share
            mass += share
            if share > peak:
                peak, best = share, i
        same[band] = same[band + 1] = 0
        scale = np.float32(1) / total
        for i in range(band):
            same[i] *= scale
        for phone_ in range(len(occupancy)):
            occupancy[phone_] /= mass
        found.best[step], found.sureness[step] = low + best, peak / mass
