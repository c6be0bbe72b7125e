"""What workers do for the i-vector extractor: the statistics of each of its passes."""

from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

import numpy as np

from senone.arrays import Floats, Ints, offsets_of
from senone.gmm.mixtures import Gaussians, Mixtures
from senone.ivector.background import Statistics, pooled_statistics
from senone.ivector.extractor import Extractor
from senone.ivector.observations import Basis, basis_sums, observe
from senone.ivector.pseudo_speakers import pseudo_speakers
from senone.ivector.settings import IvectorSettings
from senone.ivector.subspace import subspace_sums
from senone.ivector.training import background_sums, scale_sums
from senone.sums import Sums
from storage.features import read_features
from tasks.shards.features import by_speaker
from tasks.shards.memory import remember
from tasks.shards.speech import fingerprint


class Sample(NamedTuple):
    """One in every `step` of a shard's pseudo-speakers."""

    index_: int
    features: Path
    digest: str  # Of the features' artifact.
    step: int


class _Observed(NamedTuple):
    offsets: Ints  # (pseudo-speakers + 1,)
    observations: Floats  # (observations, D)


def gather_basis(sample: Sample) -> Sums:
    shard = read_features(sample.features)
    return basis_sums(map(np.concatenate, by_speaker(shard)), shard.frames[0].shape[1])


def gather_background(sample: Sample, settings: IvectorSettings, basis: Basis, gaussians: Gaussians, step: int) -> Sums:
    return background_sums(Mixtures(gaussians), _observed(sample, settings, basis).observations[::step])


def gather_subspace(sample: Sample, extractor: Extractor) -> Sums:
    return subspace_sums(extractor.subspace, _statistics(sample, extractor))


def gather_scales(sample: Sample, extractor: Extractor) -> Sums:
    return scale_sums(extractor, _statistics(sample, extractor))


def _observed(sample: Sample, settings: IvectorSettings, basis: Basis) -> _Observed:
    def read() -> _Observed:
        groups = [
            [speaker[index] for index in group]
            for speaker in by_speaker(read_features(sample.features))
            for group in pseudo_speakers(list(map(len, speaker)), settings.pseudo_speaker_frames)
        ]
        stretches = [observe(basis, np.concatenate(group)) for group in groups[:: sample.step]]
        return _Observed(offsets_of(list(map(len, stretches))), np.concatenate(stretches))

    return remember(("ivectors", sample.index_), (sample, settings, fingerprint(*basis)), read)


def _statistics(sample: Sample, extractor: Extractor) -> Statistics:
    """The background model is fixed by now, so the subspace's passes need no frames."""

    def gather() -> Statistics:
        offsets, observations = _observed(sample, extractor.settings, extractor.basis)
        stretches = [observations[start:end] for start, end in pairwise(offsets)]
        return pooled_statistics(extractor.background, stretches, extractor.settings.posterior_scale)

    version = (sample, extractor.settings, fingerprint(*extractor.basis, *extractor.background.gaussians))
    return remember(("ivector statistics", sample.index_), version, gather)
