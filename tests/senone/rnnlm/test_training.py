import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from senone.errors import InputError
from senone.language.kneser_ney import estimate_ngram
from senone.language.ngram import perplexity
from senone.language.settings import NgramSettings
from senone.rnnlm.interpolation import predict
from senone.rnnlm.model import BOUNDARY, FIRST_ROW, RARE, RnnLm
from senone.rnnlm.network import WordNetwork
from senone.rnnlm.settings import RnnLmSettings
from senone.rnnlm.sizes import choose_sizes
from senone.rnnlm.text import Text
from senone.rnnlm.training import train_rnnlm
from tests.senone.language.oracles import random_text

SMALL = RnnLmSettings(width=32, embedding=32, epochs=4, batch_words=128, dropout=0.05, device="cpu")


def bracketed(seed, sentences):
    """Each sentence ends as it began, too far back for a trigram to see."""
    kinds = np.random.default_rng(seed).integers(4, size=sentences)
    middles = random_text(seed, sentences, words=300)
    return [(f"OPEN{kind}", *words[:2], "AND", "SO", f"SHUT{kind}") for kind, words in zip(kinds, middles, strict=True)]


TRAIN, DEV = bracketed(0, 1200), bracketed(1, 100)


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    return train_rnnlm(Text.of(TRAIN), SMALL, tmp_path_factory.mktemp("checkpoints"), lambda report: None)


def test_interpolation_lowers_the_perplexity_of_the_ngram_model(model):
    ngram, dev = estimate_ngram(TRAIN, NgramSettings()), [*DEV, ("OPEN1", "UNSEEN", "SO"), ()]
    predictions = predict(model, ngram, dev)
    assert predictions.perplexity(0) == pytest.approx(perplexity(ngram, dev).value)
    mixed = predictions.perplexity(predictions.best_weight())
    assert mixed < 0.9 * predictions.perplexity(0)
    assert mixed <= min(map(predictions.perplexity, np.linspace(0, 1, 21))) + 0.01


def test_probabilities_sum_to_one_over_the_words_of_the_ngram_model(model):
    ngram = estimate_ngram(TRAIN, NgramSettings(), vocabulary=["EXTRA"])
    assert len(model.words) < len(ngram.words) - 10
    costs = predict(model, ngram, [*(("OPEN1", word) for word in ngram.words), ("OPEN1",)]).neural
    assert np.exp(-costs[1::3]).sum() == pytest.approx(1, abs=1e-4)


def test_the_stored_model_computes_what_torch_does(tmp_path):
    network = WordNetwork(np.arange(1, 6) / 15, embedding=6, width=7, dropout=0.5, seed=1).eval().requires_grad_(False)
    for biases in (network.lstm.bias_ih_l0, network.lstm.bias_hh_l0):
        biases.normal_(generator=torch.Generator().manual_seed(0))
    RnnLm(("A", "É", "C"), network.layers()).save(tmp_path / "model")
    model = RnnLm.load(tmp_path / "model")
    rows = [BOUNDARY, *model.rows(["É", "NEW", "A"]), BOUNDARY]
    assert rows[1:4] == [FIRST_ROW + 1, RARE, FIRST_ROW]
    outputs = network(network.embedding(torch.tensor(rows)[:, None]))[0][:, 0]
    expected = -(outputs @ network.embedding.weight.T + network.biases).log_softmax(dim=1)
    memories, outputs = model.start(1)
    for place, row in enumerate(np.array(rows)[1:, None]):
        assert model.costs(outputs, row) == pytest.approx(float(expected[place, row]), 1e-4)
        memories, outputs = model.step(memories, row)

    (tmp_path / "model").write_bytes((tmp_path / "model").read_bytes()[:-9])
    with pytest.raises(InputError, match="cannot read the neural language model"):
        RnnLm.load(tmp_path / "model")


def test_a_resumed_run_gives_the_same_weights(tmp_path):
    def stop(report):
        raise KeyboardInterrupt

    text, short = Text.of(TRAIN[:100]), SMALL.model_copy(update={"epochs": 2})
    with pytest.raises(KeyboardInterrupt):
        train_rnnlm(text, short, tmp_path / "broken", stop)
    resumed, whole = (train_rnnlm(text, short, tmp_path / name, lambda report: None) for name in ("broken", "whole"))
    assert all(map(np.array_equal, resumed.layers, whole.layers))


@pytest.mark.parametrize("sentences", [[("YES",)], [("YES",), ("NO",)], [("LA",) * 300]])
def test_any_text_with_a_word_trains(sentences, tmp_path):
    model = train_rnnlm(Text.of(sentences), RnnLmSettings(effort=0.01), tmp_path, lambda report: None)
    assert np.isfinite(predict(model, estimate_ngram(sentences, NgramSettings()), sentences).neural).all()


@settings(derandomize=True, deadline=None, max_examples=30)
@given(st.lists(st.lists(st.sampled_from("ABCDEFG"), max_size=5), max_size=6), st.integers(1, 4))
def test_text_keeps_the_commonest_repeated_words(sentences, most):
    words = [word for sentence in sentences for word in sentence]
    if not words:
        with pytest.raises(InputError, match="no words"):
            Text.of(sentences)
        return
    text = Text.of(sentences).with_common_words(most)
    counts = sorted((count for word in set(words) if (count := words.count(word)) > 1), reverse=True)
    assert list(map(words.count, text.words)) == counts[:most]
    names = ("|", "?", *text.words)
    expected = ["".join(word if word in text.words else "?" for word in each) for each in sentences if each]
    backwards = text.joined(np.arange(len(expected))[::-1])
    assert "".join(names[row] for row in backwards) == f"|{'|'.join(expected[::-1])}|"


@pytest.mark.parametrize("words", [10**4, 10**6, 10**8])
def test_effort_scales_the_work(words):
    def work(effort):
        sizes = choose_sizes(RnnLmSettings(effort=effort), words)
        return sizes.epochs * sizes.share * sizes.width * (sizes.width + sizes.embedding)

    assert 4 < work(16) / work(1) < 32 and 4 < work(1) / work(1 / 16) < 32
