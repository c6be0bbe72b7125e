import numpy as np
import pytest
import scipy.linalg

from senone.features.cmvn import cmvn_sums, fit_cmvn
from senone.features.context import delta_projection
from senone.features.settings import CmvnSettings, FeatureSettings
from senone.features.spectral import FeatureExtractor
from senone.front_end import FrontEnd, FrontEndSettings
from senone.gmm.accumulate import gaussian_sums
from senone.gmm.affine import expected_stats, fit_mllt, fmllr_stats, identity_affine, maximise, mllt_sums
from senone.gmm.lda import fit_lda, lda_sums
from senone.gmm.mixtures import Gaussians, Mixtures
from senone.gmm.settings import GmmSettings
from senone.gmm.update import reestimate
from senone.gmm.vtln import choose_warp

SIZE, CLASSES = 5, 30


@pytest.fixture
def sample():
    """A model of one Gaussian a senone, frames drawn from it, and their senones."""
    random = np.random.default_rng(0)
    means, variances = (
        random.normal(0, 2, (CLASSES, SIZE)).astype("f4"),
        random.uniform(0.1, 2, (CLASSES, SIZE)).astype("f4"),
    )
    senones = random.integers(0, CLASSES, 30_000).astype("i4")
    frames = (means[senones] + np.sqrt(variances[senones]) * random.normal(size=(len(senones), SIZE))).astype("f4")
    return (
        Mixtures(Gaussians(np.arange(CLASSES + 1, dtype="i4"), np.ones(CLASSES, "f4"), means, variances)),
        frames,
        senones,
    )


MIXING = np.eye(SIZE) + np.random.default_rng(1).normal(0, 0.2, (SIZE, SIZE))


def test_fmllr_recovers_a_known_transform(sample):
    mixtures, frames, senones = sample
    offset = np.arange(SIZE) / 3
    distorted = ((frames - offset) @ np.linalg.inv(MIXING).T).astype("f4")
    np.testing.assert_allclose(
        maximise(fmllr_stats(mixtures, distorted, senones)), np.column_stack([MIXING, offset]), atol=0.03
    )


def test_the_fmllr_prior_alone_gives_the_identity(sample):
    np.testing.assert_allclose(maximise(expected_stats(sample[0], sample[0])), identity_affine(SIZE), atol=1e-3)


def test_mllt_undoes_a_known_mixing(sample):
    _, frames, senones = sample
    total = np.eye(SIZE)
    for _ in range(10):
        current, flat = (frames @ MIXING @ total).astype("f4"), Mixtures.flat(CLASSES, SIZE, False)
        mixtures = reestimate(flat, gaussian_sums(flat, current, senones), GmmSettings())
        total = total @ fit_mllt(mllt_sums(mixtures, current, senones))
    left = MIXING @ total
    np.testing.assert_allclose(left / np.diag(left), np.eye(SIZE), atol=0.05)


def test_lda_solves_the_generalised_eigenproblem(sample):
    _, frames, senones = sample
    frames = frames @ MIXING
    means = np.array([frames[senones == each].mean(axis=0) for each in range(CLASSES)])[senones]
    expected = scipy.linalg.eigh(np.cov(means.T), np.cov((frames - means).T))[1][:, :-4:-1]
    found = fit_lda(lda_sums(frames, senones, CLASSES + 1), 3)
    np.testing.assert_allclose(found * np.sign(found[0] * expected[0]), expected, atol=2e-3)


VOWELS = [
    (730, 1090, 2440),
    (270, 2290, 3010),
    (300, 870, 2240),
    (530, 1840, 2480),
    (490, 1350, 1690),
    (570, 840, 2410),
]


def whispered_vowels(scale, seed):
    """Synthetic: noise through formants that are `scale` times as high, a second of each vowel."""
    hertz, random = np.fft.rfftfreq(16000, 1 / 16000), np.random.default_rng(seed)
    extract = FeatureExtractor(FeatureSettings(), 16000)
    shapes = [sum(1 / (1 + ((hertz / scale - formant) / 90) ** 2) for formant in vowel) + 0.01 for vowel in VOWELS]
    return [extract(np.fft.irfft(np.fft.rfft(random.normal(0, 0.2, 16000)) * shape)) for shape in shapes]


@pytest.mark.parametrize("scale", [0.88, 0.94, 1, 1.06, 1.14])
def test_vtln_recovers_a_known_warp(scale):
    training = whispered_vowels(1, seed=0)
    settings = FrontEndSettings(sample_rate=16000, features=FeatureSettings(), cmvn=CmvnSettings(prior_frames=0))
    front_end = FrontEnd(settings, fit_cmvn(cmvn_sums([training], 13)), delta_projection(13, 2))
    senones, flat = np.repeat(np.arange(6, dtype="i4"), len(training[0])), Mixtures.flat(6, 39, False)
    mixtures = reestimate(flat, gaussian_sums(flat, np.concatenate(front_end(training)), senones), GmmSettings())
    frames = np.concatenate(front_end(whispered_vowels(scale, seed=1)))
    assert choose_warp(front_end.warps(), mixtures, frames, senones)[0] == pytest.approx(scale, abs=0.021)
