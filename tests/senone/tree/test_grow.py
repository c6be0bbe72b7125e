import itertools

import numpy as np
import pytest

from senone.hmm.alignment import Alignment
from senone.hmm.tree import senones_of
from senone.tree.grow import grow_tree
from senone.tree.stats import triphone_sums

BASES, NASALS = 9, (3, 6)  # Base 8 is never seen.


@pytest.fixture
def speech():
    """Base 2 sounds different before a nasal, and the nasals sound alike."""
    random = np.random.default_rng(0)
    bases = random.integers(2, 8, (200, 12))
    alignment = Alignment.of([np.column_stack([row * 4 + 2, np.zeros(12), np.full(12, 4)]) for row in bases])
    contexts = alignment.contexts()
    means = np.array([0, 0, 0, 10, 20, 30, 10.2, 40])[contexts[:, 1] // 4] + 3 * (
        (contexts[:, 1] // 4 == 2) & np.isin(contexts[:, 2], NASALS)
    )
    return alignment, (np.repeat(means, 4)[:, None] + random.normal(0, 1.5, (9600, 2))).astype("f4")


def test_the_first_question_finds_the_class_that_matters(speech):
    tree = grow_tree(triphone_sums(*speech), BASES, 1, BASES + 1, 20)
    senones = senones_of(tree, np.array([(4, 2 * 4 + 2, right, 0) for right in range(2, 8)]))
    assert (senones == senones[1]).tolist() == [right in NASALS for right in range(2, 8)]


def test_every_triphone_has_a_leaf_and_new_leaves_have_enough_frames(speech):
    alignment, frames = speech
    tree = grow_tree(triphone_sums(alignment, frames), BASES, 1, 10_000, 150)
    everything = np.array(list(itertools.product(range(BASES), range(4 * BASES), range(BASES), [0])))
    assert set(senones_of(tree, everything)) == set(range(tree.num_senones))
    counts = np.bincount(alignment.frame_senones(tree), minlength=tree.num_senones)
    assert tree.num_senones > 20 and counts[counts > 0].min() >= 150 and (counts == 0).sum() == 3


def test_statistics_of_shards_add_up_to_those_of_the_whole(speech):
    alignment, frames = speech
    total = triphone_sums(alignment.of_utterances(slice(0, 10)), frames[:480]) + triphone_sums(
        alignment.of_utterances(slice(10, 200)), frames[480:]
    )
    whole = triphone_sums(alignment, frames)
    np.testing.assert_array_equal(total.keys, whole.keys)
    np.testing.assert_allclose(total["moments"], whole["moments"], rtol=1e-4, atol=1e-3)


def test_silence_is_the_same_in_every_context(speech):
    alignment, frames = speech
    silenced = alignment._replace(phones=np.where(alignment.phones // 4 == 2, 0, alignment.phones).astype("i4"))
    tree = grow_tree(triphone_sums(silenced, frames), BASES, 1, 100, 20)
    assert tree.roots[0, 0] < 0 <= tree.roots[3, 0]
