"""The generator's steps against the paper's equations, and the beam search against a listing of every sentence."""

import itertools

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from senone.attention.generation import Generation
from senone.attention.network import _FILTER_GAIN, _SCORE_GAIN, Architecture, AttentionNetwork, outputs_of
from senone.attention.search import LANGUAGE_WEIGHT, SymbolSearch
from senone.attention.settings import AttentionSearchSettings
from senone.attention.symbols import END, PAUSE
from senone.language.acceptor import WordAcceptor, transcript_acceptor
from senone.language.lexicon import Pronunciation, Usage
from senone.language.vocabulary import Vocabulary

PHONES = ("SIL", "SPN", "a", "b", "c")
WORDS = ("<eps>", "AB", "A", "ABC", "C")
LEXICON = {
    "AB": (Pronunciation(("a", "b")),),
    "A": (Pronunciation(("a",)), Pronunciation(("b",))),
    "ABC": (Pronunciation(("a", "b", "c")),),
    "C": (Pronunciation(("c",)),),
}
KINDS = [{}, {"filters": 0, "reach": 0}, {"smoothing": True, "cell": "gru", "subsampling": 1}]


def network_of(seed=0, **changes):
    sizes = {"input_dim": 5, "num_phones": len(PHONES), "layers": 2, "width": 8, "scorer_width": 6, "subsampling": 2}
    kind = {"cell": "lstm", "filters": 3, "reach": 4, "smoothing": False}
    network = AttentionNetwork(Architecture(**sizes | kind | changes)).requires_grad_(False)
    network.initialise(torch.Generator().manual_seed(seed))
    network.attention.score *= 6  # So that it attends to something.
    return network


def frames_of(count, seed=0):
    return np.random.default_rng(seed).normal(size=(count, 5)).astype(np.float32)


def options(**changes):
    return AttentionSearchSettings(**{"window": None, "longest_pause": None} | changes)


def memory_of(network, frames):
    encoded = network.encode(torch.from_numpy(frames)[None])
    return network.memory(encoded, torch.tensor([len(encoded)]))


def taught_cost(network, memory, symbols):
    """By the path that training takes."""
    said = torch.tensor([*symbols, END])
    phones, endings, _ = network.follow(memory, said[:, None])
    return -float((phones[range(len(said)), 0, said // 2] + endings[range(len(said)), 0, said % 2]).sum())


def plain_alignments(network, frames, symbols, sharpening, half):
    """Every position is scored, and those outside the window are then blanked."""
    values, attention, state = memory_of(network, frames).values[0], network.attention, network.first_state(1)
    alignment, result = np.eye(len(values))[0], []
    for symbol in symbols:
        hidden = (attention.key(values) + attention.query(outputs_of(state))).numpy()
        if attention.filters:
            features = [
                np.correlate(alignment, _FILTER_GAIN * each, "same") for each in attention.filters.weight.numpy()
            ]
            hidden = hidden + (attention.location.weight.numpy() @ features).T
        scores = _SCORE_GAIN * np.tanh(hidden) @ attention.score.numpy()
        scores += _SCORE_GAIN * float(attention.offset) if attention.smoothing else 0
        weights = (1 / (1 + np.exp(-scores)) if attention.smoothing else np.exp(scores)) ** sharpening
        if half:
            centre = np.clip(np.searchsorted(np.cumsum(alignment), 0.5), half, len(values) - 1 - half)
            weights[abs(np.arange(len(values)) - centre) > half] = 0
        result.append(alignment := weights / weights.sum())
        glimpse = torch.from_numpy(alignment).float() @ values
        state = network.generator(torch.cat([glimpse, network.embed(torch.tensor(symbol))])[None], state)
    return np.array(result)


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize(("window", "sharpening"), [(None, 1), (6, 1), (6, 2.5), (1000, 1)])
def test_alignments_follow_the_equations(kind, window, sharpening):
    network, frames, symbols = network_of(**kind), frames_of(48), np.random.default_rng(1).integers(4, 10, 25)
    half = window // network.architecture.subsampling if window == 6 else None
    found = Generation(network, frames, options(window=window, sharpening=sharpening)).alignments(symbols)
    np.testing.assert_allclose(found, plain_alignments(network, frames, symbols, sharpening, half), atol=1e-4)


def test_a_window_scores_as_many_positions_however_long_the_utterance():
    network, scored = network_of(), set()
    network.attention.register_forward_pre_hook(lambda _, inputs: scored.add(inputs[1].keys.shape[1]))
    for count in (40, 400):
        Generation(network, frames_of(count), options(window=6)).alignments(np.array([4, 7, 9]))
    assert scored == {7}


def test_each_hypothesis_keeps_its_own_window():
    network, frames = network_of(), frames_of(64)
    sentences = np.random.default_rng(2).integers(4, 10, (5, 12))
    together, alone = (Generation(network, frames, options(window=4)) for _ in range(2))
    together.begin()
    for step, symbols in enumerate(sentences.T):  # Their order turns round at each step.
        costs = together.extend(np.arange(5)[::-1] * bool(step), symbols[:: 1 if step % 2 else -1])
    for sentence, expected in zip(sentences, costs, strict=True):
        alone.begin()
        found = [alone.extend(np.zeros(1, int), np.array([symbol])) for symbol in sentence][-1]
        np.testing.assert_allclose(found[0], expected, atol=1e-4)


def test_the_middle_of_a_long_pause_is_passed_over():
    network, pauses = network_of(), np.repeat([0, 1, 0, 1, 0], [3, 20, 2, 6, 1])
    logits = torch.full((32, 15), 0.5)
    logits[:, PAUSE] = torch.from_numpy(pauses)
    network.output["classes"].register_forward_hook(lambda *_: logits)
    generation = Generation(network, frames_of(64), options(longest_pause=12))
    assert generation.kept.tolist() == [*range(6), *range(20, 32)]
    assert not generation.alignments(np.array([4, 7]))[:, 6:20].any()


def backing_off(random):
    """State 0 says any word. State 1, after AB, has an arc of its own for C and backs off for the rest."""
    costs, finals = random.uniform(0, 3, 6).astype("f4"), np.array([random.uniform(0, 2), np.inf], "f4")
    arrays = ([0], [0, 4, 6], [1, 0, 0, 0, 0, 0], [1, 2, 3, 4, 0, 4])

    def cost(words):
        total = 0
        for previous, word in itertools.pairwise([0, *words, 0]):
            plain = costs[word - 1] if word else finals[0]
            total += min(costs[4] + plain, costs[5] if word == 4 else np.inf) if previous == 1 else plain
        return total

    return Vocabulary(WORDS, LEXICON, WordAcceptor(*map(np.array, arrays), costs, finals)), cost


def every_sentence(most_symbols):
    yield (), ()
    for word, spelling in enumerate(WORDS[1:], 1):
        for phones in (each.phones for each in LEXICON[spelling] if len(each.phones) <= most_symbols):
            own = [2 * PHONES.index(phone) + (index == len(phones)) for index, phone in enumerate(phones, 1)]
            yield from (((word, *words), (*own, *rest)) for words, rest in every_sentence(most_symbols - len(own)))


@settings(derandomize=True, deadline=None, max_examples=6)
@given(st.integers(0, 1000), st.sampled_from(KINDS))
def test_a_wide_search_finds_every_sentence_with_its_costs(seed, kind):
    network, frames, (vocabulary, language_cost) = (
        network_of(seed, **kind),
        frames_of(16, seed),
        backing_off(np.random.default_rng(seed)),
    )
    wide = options(hypotheses=10_000, beam=1e6, end_margin=1e6, phone_bonus=0.7)
    generation, memory, expected = Generation(network, frames, wide), memory_of(network, frames), {}
    generation.max_steps = 3
    for words, symbols in every_sentence(3):
        own = taught_cost(network, memory, symbols), language_cost(words) - 0.7 * len(symbols)
        expected[words] = min(expected.get(words, (np.inf,)), (own[0] + LANGUAGE_WEIGHT * own[1], *own))
    found = SymbolSearch(vocabulary, PHONES, Usage(), wide)(generation)
    assert [each.words for each in found] == sorted(expected, key=expected.get)
    np.testing.assert_allclose([each[2:] for each in found], [expected[each.words][1:] for each in found], atol=1e-4)


def test_a_grammar_is_kept_to_and_repeats_only_in_continuous_speech():
    network, frames = network_of(), frames_of(32)
    vocabulary = Vocabulary(WORDS, LEXICON, transcript_acceptor([[1, 4]]))

    def sentences(continuous, **changes):
        chosen = options(beam=1e6, **changes)
        search = SymbolSearch(vocabulary, PHONES, Usage(), chosen, continuous)
        return {each.words for each in search(Generation(network, frames, chosen))}

    assert sentences(False, end_margin=1e6) == {(1, 4)}
    assert sentences(True, end_margin=1e6) == {(1, 4) * count for count in (1, 2, 3)}
    network.output["symbols"].bias[0] = -100  # It never wants to end.
    assert sentences(False) == {(1, 4)}
