"""A speaker's vector, from frames and their senones. Training and decoding estimate it alike."""

import numpy as np

from senone.arrays import Floats, Ints, sum_rows
from senone.gmm.adaptation import Adapter
from senone.gmm.affine import apply_affine, identity_affine
from senone.hmm.alignment import Alignment
from senone.sgmm.accumulate import Frames, posteriors
from senone.sgmm.model import Subspace
from senone.sgmm.scorer import Sgmm

_ENOUGH_FRAMES = 3000  # Spread over all the speech. More would change so few numbers no further.
_PRIOR_FRAMES = 100  # Of a speaker whose vector is zero.
_ROUNDS = 2


def thinned(rows: Ints) -> Ints:
    """As many of a speaker's frames as a vector needs."""
    return rows[:: max(-(-len(rows) // _ENOUGH_FRAMES), 1)]


class SpeakerSpace:
    def __init__(self, subspace: Subspace) -> None:
        self._subspace, speaker = subspace, subspace.speaker
        self._curvatures = speaker.transpose(0, 2, 1) @ speaker  # (I, P, P)
        self._prior = _PRIOR_FRAMES * self._curvatures.mean(axis=0) + 1e-6 * np.eye(speaker.shape[2])
        # (I * (D + P + 1 + S), P): from each Gaussian's sums of inputs and of substates' vectors to the gradient.
        gradients = np.hstack([subspace.residuals, -subspace.phonetic.transpose(0, 2, 1)]) @ speaker
        self._gradients = np.concatenate(gradients).astype(np.float32)

    def estimate(self, frames: Floats, senones: Ints, selection: Ints) -> Floats:
        """(P,) for (T, D) frames of speech."""
        subspace, vector = self._subspace, np.zeros(len(self._prior))
        for _ in range(_ROUNDS if len(vector) and len(frames) else 0):
            totals = np.zeros((subspace.num_gaussians, len(self._gradients) // subspace.num_gaussians), np.float32)
            for block in posteriors(subspace, Frames(subspace.inputs(frames, vector), senones, selection)):
                live = np.flatnonzero(block.shares)
                rows = np.hstack(
                    [block.shares[live, None] * block.inputs[block.pairs.inputs[live]], block.vectors[live]]
                )
                totals += sum_rows(rows, block.pairs.gaussians[live], subspace.num_gaussians)
            curvature = np.tensordot(totals[:, subspace.dimension + len(vector)], self._curvatures, 1) + self._prior
            vector += np.linalg.solve(curvature, totals.ravel() @ self._gradients - self._prior @ vector)
        return vector.astype(np.float32)


class VectorAdapter:
    """Its transforms are (D + P, D + 1): fMLLR, then rows that put the speaker's vector beside each frame."""

    def __init__(self, sgmm: Sgmm, guide: Adapter) -> None:
        self._sgmm, self._guide, self._space = sgmm, guide, SpeakerSpace(sgmm.subspace)

    def estimate(self, frames: Floats, alignment: Alignment, current: Floats | None) -> Floats:
        """With too little speech for fMLLR the frames stay as they are, as in training."""
        dimension = frames.shape[1]
        transform = self._guide.estimate(frames, alignment, None if current is None else current[:dimension])
        transform = identity_affine(dimension) if transform is None else transform
        rows, senones = thinned(alignment.speech_frames()), alignment.frame_senones(self._guide.tree)
        adapted = apply_affine(transform, frames[rows])
        vector = self._space.estimate(adapted, senones[rows], self._sgmm.select(adapted))
        return np.vstack([transform, np.column_stack([np.zeros((len(vector), dimension), np.float32), vector])])
