"""The background model: the mixture of a single senone, which stands for all speech."""

from typing import NamedTuple

import numpy as np

from senone.arrays import Floats
from senone.gmm.mixtures import Mixtures
from senone.ivector.observations import STACKED_FRAMES

_BLOCK_OBSERVATIONS = 2048
_LEAST_LOG_POSTERIOR = -30  # Smaller ones would lead to denormal numbers, which are slow.


class Statistics(NamedTuple):
    """Of some stretches of speech, each with an i-vector of its own."""

    counts: Floats  # (stretches, G) float32
    totals: Floats  # (stretches, G, D) float32


def statistics(background: Mixtures, observations: Floats, posterior_scale: float) -> Statistics:
    """Of (stretches, length, D) observations. Each of their frames counts for `posterior_scale`."""
    stretches, length, dimension = observations.shape
    _, coefficients, constants = background.linear
    posteriors = background.moments(observations.reshape(-1, dimension)) @ coefficients.T + constants
    posteriors -= posteriors.max(axis=1, keepdims=True)
    np.exp(np.maximum(posteriors, _LEAST_LOG_POSTERIOR, out=posteriors), out=posteriors)
    posteriors *= posterior_scale * STACKED_FRAMES / posteriors.sum(axis=1, keepdims=True)
    posteriors = posteriors.reshape(stretches, length, len(constants))
    return Statistics(posteriors.sum(axis=1), posteriors.transpose(0, 2, 1) @ observations)


def pooled_statistics(background: Mixtures, stretches: list[Floats], posterior_scale: float) -> Statistics:
    """Of (length, D) stretches of any lengths."""
    shape = (len(stretches), *background.gaussians.means.shape)
    pooled = Statistics(np.zeros(shape[:2], np.float32), np.zeros(shape, np.float32))
    for index, observations in enumerate(stretches):
        for start in range(0, len(observations), _BLOCK_OBSERVATIONS):
            block = statistics(background, observations[None, start : start + _BLOCK_OBSERVATIONS], posterior_scale)
            pooled.counts[index] += block.counts[0]
            pooled.totals[index] += block.totals[0]
    return pooled
