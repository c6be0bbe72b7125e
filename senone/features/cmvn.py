"""Cepstral mean and variance normalisation that holds up on a single short utterance."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from senone.arrays import Floats
from senone.features.settings import CmvnSettings
from senone.sums import Sums

# Speakers and microphones that train never met may differ in any direction, by this share of the frames' variance.
_UNSEEN_SPREAD = 0.02
_VARIANCE_PRIOR_FRAMES = 200


class Cmvn(NamedTuple):
    """Training statistics, from which a speaker's own mean is estimated."""

    mean: Floats  # (D,)
    within: Floats  # (D, D) covariance of frames about their speaker's mean
    between: Floats  # (D, D) covariance of speakers' means


def cmvn_sums(speakers: Iterable[Sequence[Floats]], dimension: int) -> Sums:
    """Statistics of speakers, each a list of (frames, D) utterances."""
    count, total = 0, np.zeros(dimension)
    scatter, mean_scatter = np.zeros((2, dimension, dimension))
    for utterances in speakers:
        frames = np.concatenate(utterances, dtype=np.float64)
        own_total = frames.sum(axis=0)
        count += len(frames)
        total += own_total
        scatter += frames.T @ frames
        mean_scatter += np.outer(own_total, own_total) / max(len(frames), 1)
    return Sums.of(count=count, total=total, scatter=scatter, mean_scatter=mean_scatter)


def fit_cmvn(sums: Sums) -> Cmvn:
    count = sums["count"]
    mean = sums["total"] / count
    within = (sums["scatter"] - sums["mean_scatter"]) / count + 1e-6 * np.eye(len(mean))
    between = sums["mean_scatter"] / count - np.outer(mean, mean)
    return Cmvn(mean, within, between + _UNSEEN_SPREAD * np.diag(np.diag(within)))


def normalise_speaker(cmvn: Cmvn, settings: CmvnSettings, utterances: Sequence[Floats]) -> list[Floats]:
    """One speaker's (frames, D) utterances, with zero mean and about unit variance."""
    if settings.scope == "utterance":
        return [_normalise(cmvn, settings, [frames])[0] for frames in utterances]
    return _normalise(cmvn, settings, utterances)


def _normalise(cmvn: Cmvn, settings: CmvnSettings, utterances: Sequence[Floats]) -> list[Floats]:
    frames = np.concatenate(utterances)
    mean, variance = cmvn.mean, np.diag(cmvn.within)
    if settings.scope == "global":
        variance = variance + np.diag(cmvn.between)
    elif len(frames):
        # The mean of a few words says more about the words than about the speaker, so only the part of its offset
        # that looks like a difference between speakers is believed.
        uncertainty = cmvn.within * settings.prior_frames / len(frames)
        offset = frames.mean(axis=0, dtype=np.float64) - mean
        mean = mean + cmvn.between @ np.linalg.solve(cmvn.between + uncertainty, offset)
        if settings.variance:
            prior = _VARIANCE_PRIOR_FRAMES if settings.prior_frames else 1e-3
            variance = (np.square(frames - mean).sum(axis=0) + prior * variance) / (len(frames) + prior)
    shift, scale = mean.astype(np.float32), (variance**-0.5).astype(np.float32)
    return [(utterance - shift) * scale for utterance in utterances]
