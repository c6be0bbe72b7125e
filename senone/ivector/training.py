"""The steps of training that the subspace's own EM does not cover: growing the background model, and the scales."""

import numpy as np

from senone.arrays import Floats
from senone.gmm.accumulate import gaussian_sums
from senone.gmm.mixtures import Mixtures
from senone.gmm.settings import GmmSettings
from senone.gmm.update import reestimate, split
from senone.ivector.background import Statistics
from senone.ivector.extractor import Extractor
from senone.sums import Sums

_PASSES_PER_DOUBLING = 3
_FINAL_PASSES = 4
_LEAST_OBSERVATIONS = 50  # For each Gaussian.
_LEAST_VARIANCE = 0.05  # A direction in which speakers hardly differ holds noise, which is left small.


def plan_background(gaussians: int) -> list[int]:
    """For each pass, the Gaussians to grow toward after it, or 0."""
    doublings = (gaussians - 1).bit_length()
    return [gaussians, *[0] * (_PASSES_PER_DOUBLING - 1)] * doublings + [0] * _FINAL_PASSES


def background_sums(background: Mixtures, observations: Floats) -> Sums:
    return gaussian_sums(background, observations, np.zeros(len(observations), np.int32))


def update_background(background: Mixtures, sums: Sums, target: int, seed: int) -> Mixtures:
    background, no_silence = reestimate(background, sums, GmmSettings()), np.zeros(0, np.int64)
    if not target:
        return background
    return split(background, sums["counts"].sum(keepdims=True), no_silence, target, _LEAST_OBSERVATIONS, seed)


def scale_sums(extractor: Extractor, heard: Statistics) -> Sums:
    """Each stretch weighs as much as its frames, as it will for a network."""
    vectors, weights = extractor.estimates(heard.counts, extractor.subspace.evidence(heard)), heard.counts.sum(axis=1)
    return Sums.of(weight=weights.sum(), squares=weights @ np.square(vectors))


def fit_scales(sums: Sums) -> Floats:
    """(R,) from the sums of an extractor whose scales are 1."""
    return (np.maximum(sums["squares"] / max(float(sums["weight"]), 1e-3), _LEAST_VARIANCE) ** -0.5).astype(np.float32)
