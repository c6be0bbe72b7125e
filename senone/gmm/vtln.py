"""Vocal tract length normalisation as a linear map of the cepstra, so that no features are extracted again."""

import numpy as np

from senone.arrays import Floats, Ints
from senone.features.cmvn import Cmvn
from senone.features.settings import FeatureSettings
from senone.features.spectral import cepstral_matrix, mel, mel_edges
from senone.gmm.mixtures import Mixtures

WARPS = np.linspace(0.8, 1.2, 21)
_KNEE = 0.8  # Above this share of the band, the warp bends so that the top stays where it is.


def warp_matrices(features: FeatureSettings, sample_rate: int, cmvn: Cmvn, dimension: int) -> Floats:
    """(warps, D, D) for frames of cepstra and their deltas. Each undoes formants that are `warp` times too high."""
    edges = mel_edges(features, sample_rate)
    hertz = 700 * np.expm1(edges / 1127)
    forward = cepstral_matrix(features) if features.kind == "mfcc" else np.eye(features.mel_bins)
    first = features.energy and features.kind == "fbank"
    spectral = slice(first, first + forward.shape[1])
    deviations = np.sqrt(np.diag(cmvn.within))
    orders, bins = np.arange(features.mel_bins), np.arange(features.mel_bins)
    to_cosines = np.linalg.inv(np.cos(np.pi / len(bins) * np.outer(orders, bins + 0.5)))
    matrices = []
    for warp in WARPS:
        knee = _KNEE * hertz[-1] / max(warp, 1)
        sampled = mel(np.interp(hertz[1:-1], [0, knee, hertz[-1]], [0, warp * knee, hertz[-1]]))
        places = (sampled - edges[1]) / (edges[1] - edges[0])
        resampling = to_cosines @ np.cos(np.pi / len(bins) * np.outer(orders, places + 0.5))
        matrix = np.eye(features.dimension)
        matrix[spectral, spectral] = np.linalg.pinv(forward) @ resampling @ forward
        if features.energy:
            matrix[0] = matrix[:, 0] = np.eye(features.dimension)[0]
        matrices.append(np.kron(np.eye(dimension // len(matrix)), deviations[:, None] * matrix / deviations))
    return np.array(matrices, dtype=np.float32)


def choose_warp(matrices: Floats, mixtures: Mixtures, frames: Floats, gaussians: Ints) -> tuple[float, Floats]:
    """The likeliest warp of (T, D) frames that the (T,) `gaussians` should have produced, and its (D, D + 1) transform.

    Each warp is made to keep the frames' mean and variance, which stands in for its Jacobian.
    """
    mean = frames.mean(axis=0)
    centred, targets = frames - mean, mixtures.gaussians.means[gaussians] - mean
    covariance, precisions = centred.T @ centred + 1e-3 * np.eye(len(mean)), 1 / mixtures.variances[gaussians]
    scales = np.sqrt(np.diag(covariance) / ((covariance @ matrices) * matrices).sum(axis=1))
    matrices = (matrices * scales[:, None, :]).astype(np.float32)
    best = int(np.argmin([np.vdot(np.square(centred @ matrix - targets), precisions) for matrix in matrices]))
    return float(WARPS[best]), np.column_stack([matrices[best].T, mean - mean @ matrices[best]])
