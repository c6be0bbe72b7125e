import math
import subprocess
import sys

import numpy as np
import pytest

from senone.arrays import offsets_of
from senone.errors import InputError
from senone.language.acceptor import WordAcceptor
from senone.language.arpa import write_arpa
from senone.language.kneser_ney import estimate_ngram
from senone.language.ngram import NgramModel, ngram_acceptor, perplexity
from senone.language.settings import NgramSettings
from tests.senone.language.oracles import Table, cheapest_cost, random_text

TEXT = random_text(0, sentences=100, words=8)
HELD_OUT = [(), *random_text(1, sentences=25, words=8)]


@pytest.fixture(params=[(1, None), (2, 0), (2, 10), (3, None), (4, 60)], ids=str)
def model(request):
    return estimate_ngram(TEXT, NgramSettings(order=request.param[0], max_ngrams=request.param[1]))


def backed_off_cost(acceptor, word_ids):
    """Of the path that takes an epsilon arc only where it must."""
    state, total, remaining = acceptor.starts[0], 0.0, list(word_ids)
    while remaining or math.isinf(acceptor.final_costs[state]):
        arcs = {acceptor.arc_words[arc]: arc for arc in range(*acceptor.arc_offsets[state : state + 2])}
        arc = arcs[remaining.pop(0) if remaining and remaining[0] in arcs else 0]
        state, total = acceptor.arc_targets[arc], total + acceptor.arc_costs[arc]
    return total + acceptor.final_costs[state]


def test_perplexity(model):
    table, words = Table.of(model), sum(map(len, HELD_OUT))
    expected = math.exp(sum(map(table.sentence_cost, HELD_OUT)) / (words + len(HELD_OUT)))
    assert perplexity(model, HELD_OUT) == (pytest.approx(expected), words, 0)
    around_unknown = table.cost(("<s>",), "W0") + table.cost((), "W1") + table.cost(("W1",), "</s>")
    assert perplexity(model, [["W0", "NEW", "W1"]]) == (pytest.approx(math.exp(around_unknown / 3)), 3, 1)


def test_the_acceptor_gives_the_models_costs_for_the_words_of_its_table(model):
    table = ["<eps>", "W5", "ELSEWHERE", "W0", "W1", "W4", "W3"]
    acceptor, oracle = ngram_acceptor(model, table), Table.of(model)
    for sentence in HELD_OUT:
        known = [word for word in sentence if word in table]
        assert backed_off_cost(acceptor, map(table.index, known)) == pytest.approx(
            oracle.sentence_cost(known), abs=1e-4
        )
    assert set(acceptor.arc_words) - {0} == {1, 3, 4, 5, 6}
    histories = {ngram[:-1] for ngram in oracle.costs if set(ngram) <= {*table, "<s>", "</s>"}}
    assert len(histories) <= len(acceptor.final_costs) <= len(histories | {("<s>",)})


def test_the_acceptor_agrees_with_kaldis(tmp_path):
    pytest.importorskip("kaldilm")
    model = estimate_ngram(TEXT, NgramSettings(order=4, max_ngrams=60))
    table = ["<eps>", *model.words]
    write_arpa(model, tmp_path / "lm.arpa")
    (tmp_path / "words").write_text("".join(f"{w} {n}\n" for n, w in enumerate([*table, "#0", "<s>", "</s>"])))
    command = [sys.executable, "-m", "kaldilm", "--read-symbol-table=words", "--disambig-symbol=#0", "lm.arpa"]
    printed = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=True).stdout
    rows = [[*map(float, line.split()), 0.0] for line in printed.splitlines() if line.strip()]
    arcs = np.array(sorted(row[:5] for row in rows if len(row) > 3))
    sources, targets, _, words = arcs[:, :4].astype(int).T
    finals = np.full(max(sources.max(), targets.max()) + 1, np.inf)
    for state, cost, *_ in (row for row in rows if len(row) <= 3):
        finals[int(state)] = cost
    offsets = offsets_of(np.bincount(sources, minlength=len(finals)))
    kaldis = WordAcceptor([int(rows[0][0])], offsets, targets, words, arcs[:, 4], finals)
    ours = ngram_acceptor(model, table)
    assert len(ours.final_costs) <= len(finals)
    for ids in ([table.index(word) for word in sentence] for sentence in HELD_OUT):
        assert cheapest_cost(ours, ids) == pytest.approx(cheapest_cost(kaldis, ids), abs=1e-3)


def test_a_saved_model_loads_and_saves_the_same(model, tmp_path):
    model.save(tmp_path / "first")
    loaded = NgramModel.load(tmp_path / "first")
    loaded.save(tmp_path / "second")
    assert Table.of(loaded) == Table.of(model)
    assert perplexity(loaded, HELD_OUT) == perplexity(model, HELD_OUT)
    assert (tmp_path / "first").read_bytes() == (tmp_path / "second").read_bytes()


def test_other_files_do_not_load(tmp_path):
    (tmp_path / "lm.arpa").write_text("\\data\\\n")
    for name in ("lm.arpa", "absent"):
        with pytest.raises(InputError, match=name):
            NgramModel.load(tmp_path / name)
