"""A speaker's transform, from frames and their senones. Training and decoding estimate it alike."""

from typing import NamedTuple

from senone.arrays import Floats
from senone.gmm.accumulate import best_gaussians
from senone.gmm.affine import apply_affine, expected_stats, fmllr_stats, maximise
from senone.gmm.mixtures import Mixtures
from senone.gmm.vtln import choose_warp
from senone.hmm.alignment import Alignment
from senone.hmm.tree import Tree

ENOUGH_FRAMES = 12_000  # More speech than this changes a transform no further.
_PRIOR_FRAMES = 200
_LEAST_FRAMES = 100


class Transforms(NamedTuple):
    """Those of a shard's speakers, as training stores them."""

    matrices: Floats  # (speakers, D, D + 1)


class Adapter:
    def __init__(self, warps: Floats | None, tree: Tree, adapted: Mixtures, unadapted: Mixtures) -> None:
        """With `warps` it chooses one of those, and otherwise it fits any affine transform."""
        self._warps, self.tree, self.adapted, self.unadapted = warps, tree, adapted, unadapted
        self._prior = expected_stats(adapted, unadapted)

    def estimate(self, frames: Floats, alignment: Alignment, current: Floats | None) -> Floats | None:
        """A better (D, D + 1) transform than `current` for the aligned, untransformed (T, D) frames.

        None when there is too little speech: the unadapted model then does better.
        """
        speech = alignment.speech_frames()
        if len(speech) < _LEAST_FRAMES:
            return None
        speech = speech[:: -(-len(speech) // ENOUGH_FRAMES)]
        frames, senones = frames[speech], alignment.frame_senones(self.tree)[speech]
        if current is None:
            gaussians = best_gaussians(self.unadapted, frames, senones)
        else:
            gaussians = best_gaussians(self.adapted, apply_affine(current, frames), senones)
        if self._warps is not None:
            return choose_warp(self._warps, self.adapted, frames, gaussians)[1]
        return maximise(fmllr_stats(self.adapted, frames, gaussians).plus(self._prior, _PRIOR_FRAMES))
