import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from senone.errors import InputError
from senone.hmm.alignment import NO_RUNS, Alignment
from senone.hmm.model import estimate_transitions
from senone.hmm.phones import phone_names

ALIGNMENT = Alignment.of(
    [np.array([(9, 0, 2), (9, 1, 3), (15, 0, 1), (15, 1, 1)]), NO_RUNS, np.array([(8, 0, 4), (8, 1, 2)])]
)


def test_contexts_stop_at_the_ends_of_an_utterance():
    expected = [[0, 9, 3, 0], [0, 9, 3, 1], [2, 15, 0, 0], [2, 15, 0, 1], [0, 8, 0, 0], [0, 8, 0, 1]]
    assert ALIGNMENT.contexts().tolist() == expected


def test_whole_phones_keep_their_frames_and_utterances():
    assert [each.tolist() for each in ALIGNMENT.whole_phones()] == [[0, 2, 2, 3], [9, 15, 8], [0, 0, 0], [5, 2, 6]]


def test_joining_keeps_every_utterance():
    pieces = [ALIGNMENT.of_utterances(slice(*bounds)) for bounds in ((0, 1), (1, 3))]
    np.testing.assert_equal(Alignment.joined(pieces), ALIGNMENT)


@settings(derandomize=True, deadline=None)
@given(st.lists(st.tuples(st.lists(st.integers(1, 9), max_size=5), st.integers(0, 60)), min_size=1, max_size=4))
def test_stretching_moves_each_boundary_in_proportion(utterances):
    alignment = Alignment.of([np.array([(8, 0, n) for n in runs]).reshape(-1, 3) for runs, _ in utterances])
    stretched = alignment.stretched(np.array([length for _, length in utterances]))
    for index, (runs, length) in enumerate(utterances):
        expected = np.cumsum(runs) * length / sum(runs) if runs and length else []
        actual = np.cumsum(stretched.of_utterances(slice(index, index + 1)).durations)
        np.testing.assert_allclose(actual, expected, atol=0.501)


def test_transitions_give_the_mean_duration():
    stay, leave = estimate_transitions(np.array([5000.0, 0]), np.array([1000.0, 0]))
    np.testing.assert_allclose(np.exp(leave), [5, 4], rtol=1e-3)
    np.testing.assert_allclose(np.exp(-stay) + np.exp(-leave), 1, rtol=1e-6)


def test_thousands_of_signs_are_not_a_phone_set():
    with pytest.raises(InputError, match="3000 phones, over the limit"):
        phone_names(map(chr, range(0x4E00, 0x4E00 + 3000)))
