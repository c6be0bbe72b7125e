"""fMLLR for a network: a speaker's filter banks are fitted to one Gaussian for each of the network's senones.

So simple a target cannot absorb differences between speakers, which leaves them all to the transform (Stemmer,
Brugnara and Giuliani, 2005). It acts in the directions that tell senones apart and then maps back, so that the result
is still a spectrum, which convolutions and augmentation need.
"""

from pathlib import Path
from typing import NamedTuple

import numpy as np

from senone.arrays import Floats, Ints, sum_rows
from senone.gmm.adaptation import Adapter
from senone.gmm.affine import apply_affine, identity_affine
from senone.gmm.lda import fit_lda, lda_sums
from senone.gmm.mixtures import Gaussians, Mixtures
from senone.hmm.alignment import Alignment
from senone.hmm.tree import Tree
from senone.tensors import load_record, save_record

TARGET_FILE = "fmllr_target.safetensors"
_DIRECTIONS = 16
_ROUNDS = 2
_ENOUGH_FRAMES = 3_000_000  # For so small a target.
_PRIOR_FRAMES = 20  # Of the average senone, in each one's mean and variance.

Speaker = tuple[Floats, Alignment]  # Aligned (T, D) frames.


class Target(NamedTuple):
    analysis: Floats  # (D, directions)
    synthesis: Floats  # (directions, D)
    means: Floats  # (2, senones, directions): of transformed frames, and of untransformed ones
    variances: Floats  # (2, senones, directions)


class Normaliser:
    def __init__(self, target: Target, tree: Tree) -> None:
        self.target = target
        count = target.means.shape[1]
        offsets, weights = np.arange(count + 1, dtype=np.int32), np.ones(count, dtype=np.float32)
        pairs = zip(target.means, target.variances, strict=True)
        adapted, unadapted = (Mixtures(Gaussians(offsets, weights, *pair)) for pair in pairs)
        self._adapter = Adapter(None, tree, adapted, unadapted)

    def estimate(self, frames: Floats, alignment: Alignment, current: Floats | None = None) -> Floats | None:
        """The speaker's (D, D + 1) transform, or None for too little speech. One Gaussian needs no `current` guess."""
        analysis, synthesis = self.target[:2]
        inner = self._adapter.estimate(frames @ analysis, alignment, None)
        if inner is None:
            return None
        change = synthesis.T @ (inner - identity_affine(len(inner)))
        return identity_affine(len(analysis)) + np.column_stack([change[:, :-1] @ analysis.T, change[:, -1]])

    def save(self, folder: Path) -> None:
        save_record(self.target, folder / TARGET_FILE)

    @classmethod
    def load(cls, folder: Path, tree: Tree) -> "Normaliser":
        return cls(load_record(Target, folder / TARGET_FILE), tree)


def fit_normaliser(speakers: list[Speaker], tree: Tree, columns: int) -> Normaliser:
    """Speaker-adaptive training of the target. Only the first `columns` of the frames are ever transformed."""
    speakers = speakers[:: max(sum(len(frames) for frames, _ in speakers) // _ENOUGH_FRAMES, 1)]
    chosen = [alignment.speech_frames() for _, alignment in speakers]
    senones = np.concatenate([each.frame_senones(tree)[rows] for (_, each), rows in zip(speakers, chosen, strict=True)])
    raw = frames = np.concatenate([each[rows] for (each, _), rows in zip(speakers, chosen, strict=True)])
    for rounds_left in reversed(range(_ROUNDS + 1)):
        basis = fit_lda(lda_sums(frames[:, :columns], senones, tree.num_senones), columns)
        padding = (0, frames.shape[1] - columns)
        analysis = np.pad(basis[:, :_DIRECTIONS], (padding, (0, 0)))
        synthesis = np.pad(np.linalg.inv(basis)[:_DIRECTIONS], ((0, 0), padding))
        moments = [_moments(each @ analysis, senones, tree.num_senones) for each in (frames, raw)]
        normaliser = Normaliser(Target(analysis, synthesis, *np.stack(moments, axis=1)), tree)
        if rounds_left:
            pairs = zip(speakers, chosen, strict=True)
            frames = np.concatenate([normalised(normaliser, speaker)[rows] for speaker, rows in pairs])
    return normaliser


def normalised(normaliser: Normaliser, speaker: Speaker) -> Floats:
    return apply_affine(normaliser.estimate(*speaker), speaker[0])


def _moments(frames: Floats, senones: Ints, num_senones: int) -> Floats:
    """(2, senones, directions) means and variances."""
    powers = np.column_stack([frames, np.square(frames)]).astype(np.float64)
    overall = powers.sum(axis=0) / max(len(powers), 1)
    counts = np.bincount(senones, minlength=num_senones)[:, None]
    means, squares = np.hsplit(
        (sum_rows(powers, senones, num_senones) + _PRIOR_FRAMES * overall) / (counts + _PRIOR_FRAMES), 2
    )
    return np.stack([means, np.maximum(squares - np.square(means), 0.01)]).astype(np.float32)
