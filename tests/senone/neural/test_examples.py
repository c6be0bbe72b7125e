import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from senone.neural.augmentation import Spectrum, augment
from senone.neural.examples import Example, Tape, split_held_out
from senone.neural.settings import AugmentationSettings

OFF = dict.fromkeys(["gain", "channel", "warp", "tempo", "frequency_mask", "time_mask"], 0)


def numbered(lengths):
    """Examples whose frames hold their example's number and their own target."""
    targets = np.split(np.arange(sum(lengths)), np.cumsum(lengths)[:-1])
    return [
        Example(str(n), np.stack([np.full(len(t), n), t], axis=1).astype(float), t, 1 + 0 * t)
        for n, t in enumerate(targets)
    ]


@settings(derandomize=True, deadline=None, max_examples=50)
@given(st.lists(st.integers(1, 40), min_size=1, max_size=6), st.integers(0, 5), st.integers(0, 5), st.integers(1, 9))
def test_a_tape_yields_each_target_once_with_context_from_its_own_example(lengths, before, after, chunk):
    seen = []
    for batch in Tape(numbered(lengths), (before, after), chunk, step=1).in_order(3):
        for row, column in np.argwhere(batch.real):
            window = batch.frames[row, column : column + before + 1 + after]
            assert window[before, 1] == batch.runs[row, column]
            assert len(set(window[:, 0])) == 1
            seen.append(batch.runs[row, column])
    assert seen == list(range(sum(lengths)))


def test_over_epochs_every_frame_is_a_target_and_keeps_its_label_at_any_tempo():
    tape, random, seen = Tape(numbered([50, 7, 90]), (4, 2), 5, step=3), np.random.default_rng(0), set()
    for _ in range(40):
        for batch in tape.shuffled(4, 0.2, random):
            np.testing.assert_array_equal(batch.frames[:, 4:-2:3, 1][batch.real], batch.runs[batch.real] % 147)
            seen.update(batch.runs[batch.real] % 147)
    assert seen == set(range(147))


def test_the_tolerance_names_the_runs_on_either_side_even_around_the_loop():
    tape = Tape(numbered([9, 11]), (0, 0), 6, step=3, tolerance=2)
    for batch in tape.shuffled(2, 0.2, np.random.default_rng(0)):
        assert (np.diff(batch.runs) > 0).all()
        np.testing.assert_array_equal([batch.earliest + 2, batch.latest - 2], [batch.runs, batch.runs])


def test_groups_are_held_out_whole_in_any_order():
    examples = [Example(f"u{n % 100}", np.zeros((10, 1)), np.zeros(1, int), np.array([10])) for n in range(300)]
    train, held_out = ({example.group for example in part} for part in split_held_out(examples, 0.1))
    assert (len(train), len(held_out)) == (90, 10)
    assert {example.group for example in split_held_out(examples[::-1], 0.1)[1]} == held_out


@pytest.mark.parametrize(("lengths", "expected"), [([9], (["0"], ["0"])), ([90, 10], (["0"], ["1"]))])
def test_neither_part_is_ever_empty(lengths, expected):
    assert tuple([example.group for example in part] for part in split_held_out(numbered(lengths), 0.04)) == expected


def augmented(frames, **options):
    frames = frames.astype(np.float32)
    augment(frames, Spectrum(range(1, 41), 41), AugmentationSettings(**OFF | options), np.random.default_rng(0))
    return frames


def test_with_everything_off_nothing_changes():
    frames = np.random.default_rng(0).random((4, 20, 41), np.float32)
    np.testing.assert_array_equal(augmented(frames), frames)


@pytest.mark.parametrize("option", ["gain", "channel"])
def test_offsets_have_the_stated_size_last_a_chunk_and_spare_extra_columns(option):
    offsets = augmented(np.zeros((2000, 3, 44)), **{option: 0.3})
    assert offsets[:, :, 1:41].std() == pytest.approx(0.3, rel=0.05)
    assert not np.diff(offsets, axis=1).any()
    assert not offsets[:, :, 41:].any()


def test_a_warp_moves_high_bands_most_and_leaves_the_energy():
    ramp = np.tile(np.arange(41.0), (200, 1, 1))
    shifts = np.abs(augmented(ramp, warp=2) - ramp).max(axis=(0, 1))
    assert shifts[0] == 0
    assert shifts[3] < shifts[15] < shifts[36]
    assert shifts.max() == pytest.approx(2, abs=0.05)


def test_masks_keep_to_their_widths():
    assert (augmented(np.ones((200, 30, 41)), frequency_mask=5)[:, 0] == 0).sum(axis=1).max() == 5
    assert (augmented(np.ones((200, 30, 41)), time_mask=3)[:, :, 0] == 0).sum(axis=1).max() == 3
