import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from senone.attention.phrases import IGNORED, count_frames, cut_phrases, group_by_length, make_batch, string_phrases
from senone.attention.settings import AttentionSettings
from senone.attention.symbols import END, PARTS, symbols_of
from senone.attention.training import PhraseCourse, train_attention
from senone.errors import InputError
from senone.features.cmvn import Cmvn
from senone.features.settings import CmvnSettings, FilterBankSettings
from senone.front_end import FrontEnd, FrontEndSettings
from senone.hmm.phones import ALONE, FIRST, LAST, POSITIONS, SILENCE
from senone.neural.examples import Example

PLAIN = FrontEnd(
    FrontEndSettings(sample_rate=16000, features=FilterBankSettings(), cmvn=CmvnSettings(scope="global")),
    Cmvn(np.zeros(41), np.eye(41), np.zeros((41, 41))),
    np.eye(41, dtype=np.float32),
)
TINY = {"width": 8, "epochs": 2, "batch_frames": 400, "layers": 1}


def example_of(seed, words=6):
    """The first column of each frame is its phone's base."""
    random, phones = np.random.default_rng(seed), [SILENCE]
    for _ in range(words):
        phones += [POSITIONS * random.integers(2, 6) + each for each in [[ALONE], [FIRST, LAST]][random.integers(2)]]
        phones += [SILENCE] * random.integers(2)
    durations = random.integers(3, 25, len(phones))
    frames = random.normal(size=(durations.sum(), 41)).astype(np.float16)
    frames[:, 0] = np.repeat(np.array(phones) // POSITIONS, durations)
    return Example(str(seed), frames, np.array(phones), durations)


@settings(derandomize=True, deadline=None, max_examples=25)
@given(st.integers(0, 1000), st.floats(0, 1), st.integers(1, 4))
def test_however_speech_is_cut_and_strung_its_labels_stay_with_its_frames(seed, mixing, step):
    random, examples = np.random.default_rng(seed), [example_of(seed + each, 12) for each in range(4)]
    phrases = [phrase for each in examples for phrase in cut_phrases(each, 100)]
    assert all(each.symbols[-1] % 2 and each.spans[-1, 1] - each.spans[0, 0] <= 100 for each in phrases)
    pieces = string_phrases(phrases, mixing, 150, random)
    assert sum(map(count_frames, pieces)) == sum(len(each.frames) for each in examples)
    batch = make_batch(pieces, random.uniform(0.85, 1.15, len(pieces)), step)
    spoken = np.concatenate([symbols_of(each.senones[each.senones != SILENCE]) for each in examples])
    assert sorted(batch.symbols[batch.real]) == sorted([*spoken, *[END] * len(pieces)])
    heard = batch.frames[:, :, 0].reshape(len(pieces), -1, step)
    for row, length in enumerate(batch.lengths):
        *spans, last = batch.spans[batch.real[:, row], row]
        assert last.tolist() == [length, length + 1] and (batch.classes[length:, row] == IGNORED).all()
        for symbol, (first, end) in zip(batch.symbols[:, row], spans, strict=False):
            assert symbol // 2 in heard[row, first:end]
        if step > 1:
            assert (heard[row, : length - 1] == batch.classes[: length - 1, row, None] // PARTS).any(
                axis=1
            ).mean() > 0.9


def test_without_mixing_the_pieces_are_the_utterances():
    examples = [example_of(seed) for seed in range(9)]
    phrases = [phrase for each in examples for phrase in cut_phrases(each, 1000)]
    pieces = string_phrases(phrases, 0, 1000, np.random.default_rng(0))
    joined = {np.concatenate([each.frames for each in piece]).tobytes() for piece in pieces}
    assert len(phrases) > len(pieces) and joined == {each.frames.tobytes() for each in examples}


@settings(derandomize=True, deadline=None)
@given(st.lists(st.integers(1, 500), min_size=1, max_size=40), st.integers(1, 12))
def test_groups_leave_nothing_out_and_none_is_empty(lengths, count):
    groups = group_by_length(np.array(lengths), count)
    assert len(groups) == count and all(map(len, groups))
    assert set(np.concatenate(groups)) == set(range(len(lengths)))


def trained(folder, examples, on_epoch=lambda _: None, **changes):
    return train_attention(AttentionSettings(**TINY | changes), examples, PLAIN, 6, folder, on_epoch)


def test_the_123_inputs_have_unit_variance_and_training_resumes_to_the_same_bits(tmp_path):
    examples = [example_of(seed) for seed in range(6)]
    front_end, unbroken = trained(tmp_path / "whole", examples)
    inputs = np.concatenate(front_end([each.frames.astype(np.float32) for each in examples]))
    assert inputs.shape[1] == 123 and abs(inputs[:, 1:].std(axis=0) - 1).max() < 0.15
    with pytest.raises(ZeroDivisionError):
        trained(tmp_path / "broken", examples, lambda _: 1 / 0)
    resumed = trained(tmp_path / "broken", examples)[1]
    assert all(map(torch.equal, unbroken.parameters(), resumed.parameters()))


def test_without_auxiliary_losses_the_alignments_times_teach_the_generator_nothing(tmp_path):
    changes = {"cell": "gru", "subsampling": 1, "smoothing": True, "guidance": 0, "frame_loss": 0, "epochs": 1}
    examples = [example_of(0, 3)]
    front_end, network = trained(tmp_path, examples, **changes)
    course = PhraseCourse(AttentionSettings(**TINY | changes), examples, front_end)
    batch, gradients = next(course.held_out()), []
    for each in (batch, batch._replace(spans=batch.spans // 2, classes=batch.classes * 0)):
        network.zero_grad()
        course.assess(network, each, torch.device("cpu"), torch.Generator().manual_seed(0)).loss.backward()
        gradients.append({name: tensor.grad.clone() for name, tensor in network.named_parameters()})
    changed = {name for name, tensor in gradients[0].items() if not torch.equal(tensor, gradients[1][name])}
    assert changed == {"output.classes.weight", "output.classes.bias"}


def test_silence_alone_is_refused(tmp_path):
    silence = Example("0", np.zeros((50, 41), np.float16), np.array([SILENCE]), np.array([50]))
    with pytest.raises(InputError, match="no aligned speech"):
        trained(tmp_path, [silence])
