import numpy as np

from senone.gmm.affine import apply_affine
from senone.gmm.normalisation import Normaliser, fit_normaliser
from senone.hmm.alignment import Alignment
from senone.hmm.tree import monophone_tree

PHONES, DIM = 30, 6
MEANS = np.random.default_rng(0).normal(0, 3, (PHONES, DIM))
TREE = monophone_tree(PHONES, 1)


def speaker(random, phones=400):
    """Clean frames, and the same through a voice of their own with one more column, which describes the speaker."""
    bases = random.integers(2, PHONES, phones)
    clean = MEANS[np.repeat(bases, 5)] + random.normal(size=(5 * phones, DIM))
    frames = clean @ (np.eye(DIM) + random.normal(0, 0.15, (DIM, DIM))) + random.normal(0, 1, DIM)
    alignment = Alignment.of([np.column_stack([4 * bases, 0 * bases, np.full(phones, 5)])])
    return clean, np.column_stack([frames, np.full(len(frames), random.normal())]).astype("f4"), alignment


def test_an_unseen_voice_is_undone_and_other_columns_are_left_alone(tmp_path):
    random = np.random.default_rng(1)
    fit_normaliser([speaker(random)[1:] for _ in range(60)], TREE, DIM).save(tmp_path)
    clean, frames, alignment = speaker(random)
    adapted = apply_affine(Normaliser.load(tmp_path, TREE).estimate(frames, alignment), frames)
    assert np.square(adapted[:, :DIM] - clean).mean() < 0.15 * np.square(frames[:, :DIM] - clean).mean()
    np.testing.assert_allclose(adapted[:, DIM], frames[:, DIM], atol=1e-5)


def test_a_few_frames_give_no_transform():
    random = np.random.default_rng(1)
    assert fit_normaliser([speaker(random)[1:]], TREE, DIM).estimate(*speaker(random, phones=5)[1:]) is None
