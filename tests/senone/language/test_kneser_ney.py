import math
from collections import Counter

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from senone.errors import InputError
from senone.language.kneser_ney import estimate_ngram
from senone.language.ngram import perplexity
from senone.language.pruning import prune
from senone.language.settings import NgramSettings
from tests.senone.language.oracles import Table, random_text


def textbook_probabilities(text, order):
    """Chen and Goodman's formulas, one n-gram at a time."""
    padded = [("<s>", *words, "</s>") for words in text]
    seen = Counter(s[i : i + n] for s in padded for n in range(1, order + 1) for i in range(len(s) - n + 1))
    del seen["<s>",]
    after_words = Counter(ngram[1:] for ngram in seen)
    counts = {g: seen[g] if len(g) == order or g[0] == "<s>" else after_words[g] for g in seen}
    probabilities = {(): 1 / sum(len(ngram) == 1 for ngram in counts)}
    for length in range(1, order + 1):
        level = {ngram: count for ngram, count in counts.items() if len(ngram) == length}
        n = Counter(level.values())
        y = n[1] / (n[1] + 2 * n[2])
        discount = {1: 1 - 2 * y * n[2] / n[1], 2: 2 - 3 * y * n[3] / n[2], 3: 3 - 4 * y * n[4] / n[3]}
        totals, reserved = Counter(), Counter()
        for ngram, count in level.items():
            totals[ngram[:-1]] += count
            reserved[ngram[:-1]] += discount[min(count, 3)]
        for ngram, count in level.items():
            mass = count - discount[min(count, 3)] + reserved[ngram[:-1]] * probabilities[ngram[1:]]
            probabilities[ngram] = mass / totals[ngram[:-1]]
    del probabilities[()]
    return probabilities


@pytest.mark.parametrize("order", [1, 2, 3, 4])
def test_probabilities_are_the_textbooks(order):
    text = random_text(0, sentences=500, words=400)
    costs = Table.of(estimate_ngram(text, NgramSettings(order=order))).costs
    found = {ngram: math.exp(-cost) for ngram, cost in costs.items() if ngram != ("<s>",)}
    assert found == pytest.approx(textbook_probabilities(text, order), rel=1e-5)


@settings(derandomize=True, deadline=None, max_examples=60)
@given(
    st.lists(st.lists(st.sampled_from("ABC"), min_size=1, max_size=5), min_size=1, max_size=8),
    st.integers(1, 6),
    st.none() | st.integers(0, 15),
)
def test_any_text_gives_a_distribution_of_the_size_asked_for(text, order, max_ngrams):
    model = estimate_ngram(text, NgramSettings(order=order, max_ngrams=max_ngrams), vocabulary=["A", "UNSEEN"])
    assert Table.of(model).is_normalised()
    assert max_ngrams is None or sum(model.sizes[1:]) <= max_ngrams
    assert perplexity(model, [["UNSEEN", "A"]]).value < 1000


def test_isolated_words_are_learned_as_such():
    digits = [[str(digit)] for digit in range(10)]
    model = estimate_ngram(digits * 200, NgramSettings())
    assert perplexity(model, digits).value == pytest.approx(math.sqrt(10), rel=0.01)


def test_order_blank_lines_and_spelled_out_markers_change_nothing():
    text = random_text(1, sentences=30, words=10)
    untidy = [(), *(("<s>", *words, "</s>") for words in reversed(text))]
    assert Table.of(estimate_ngram(untidy, NgramSettings())) == Table.of(estimate_ngram(text, NgramSettings()))


def test_a_text_without_words_is_refused():
    with pytest.raises(InputError, match="no words"):
        estimate_ngram([[], []], NgramSettings())


def test_pruning_removes_the_ngrams_that_change_the_model_least():
    model = estimate_ngram(random_text(2, sentences=80, words=12), NgramSettings(order=2))
    full = Table.of(model)

    def divergence_without(history, word):
        listed = [other for other in full.predicted if (*history, other) in full.costs and other != word]
        backoff = (1 - sum(full.probability(history, w) for w in listed)) / (
            1 - sum(full.probability((), w) for w in listed)
        )
        changed = [(full.probability(history, w), full.probability((), w)) for w in full.predicted if w not in listed]
        frequency = full.probability((), "</s>" if history == ("<s>",) else history[0])
        return frequency * sum(before * math.log(before / (backoff * lower)) for before, lower in changed)

    ranked = sorted((g for g in full.costs if len(g) == 2), key=lambda g: -divergence_without(g[:1], g[1]))
    assert {ngram for ngram in Table.of(prune(model, 25)).costs if len(ngram) == 2} == set(ranked[:25])
