import math
import re
from pathlib import Path

import pytest

from senone.errors import InputError
from senone.language.arpa import read_arpa, write_arpa
from senone.language.kneser_ney import estimate_ngram
from senone.language.ngram import ngram_acceptor
from senone.language.settings import NgramSettings
from tests.senone.language.oracles import Table, cheapest_cost, random_text

MINILIBRI = Path(__file__).parents[3] / "../shared/corpora/minilibri/lm.arpa.gz"
LN10 = math.log(10)
CLEAN = """\\data\\
ngram 1=4
ngram 2=3
ngram 3=1

\\1-grams:
-99 <s> -0.3
-0.6 </s>
-0.4 CAFÉ -0.2
-0.5 DON'T -0.1

\\2-grams:
-0.2 <s> CAFÉ -0.05
-0.3 CAFÉ DON'T
-0.25 DON'T </s>

\\3-grams:
-0.15 <s> CAFÉ DON'T

\\end\\
"""


@pytest.fixture
def read(tmp_path):
    def from_text(text):
        (tmp_path / "lm.arpa").write_bytes(text.encode())
        return read_arpa(tmp_path / "lm.arpa")

    return from_text


def test_a_small_model_by_hand(read):
    model = read(CLEAN)
    assert (model.words, model.sizes) == (("CAFÉ", "DON'T"), (4, 3, 1))
    assert Table.of(model).sentence_cost(["CAFÉ", "DON'T"]) == pytest.approx((0.2 + 0.15 + 0.25) * LN10)
    assert Table.of(model).sentence_cost(["CAFÉ"]) == pytest.approx((0.2 + 0.05 + 0.2 + 0.6) * LN10)


VARIANTS = {
    "BOM and CRLF": "\ufeff" + CLEAN.replace("\n", "\r\n"),
    "comments": "Made by a toolkit that mentions \\data\\ and\nngram 1=9\n\n" + CLEAN + "Trailing notes\n",
    "tabs and padding": CLEAN.replace(" ", " \t").replace("\n", " \n\n  ").replace("=", "=   "),
    "no-break spaces": CLEAN.replace(" ", "\u00a0"),
    "lower case, decomposed, curly": CLEAN.lower().replace("é", "e\u0301").replace("'", "’"),
    "upper case": CLEAN.upper(),
    "any order": re.sub(r"(-0.4 CAFÉ.*\n)(.*\n)", r"\2\1", CLEAN),
    "exponents and infinity": CLEAN.replace("-0.25", "-2.5E-01").replace("-99", "-inf"),
    "no end line": CLEAN.replace("\\end\\", ""),
    "stale counts": CLEAN.replace("2=3", "2=30"),
    "an empty order": CLEAN.replace("3=1", "3=1\nngram 4=0").replace("\\end", "\\4-grams:\n\\end"),
    "a repeated line": CLEAN.replace("-0.6 </s>\n", "-0.6 </s>\n" * 2),
    "a back-off at the top order": CLEAN.replace("-0.15 <s> CAFÉ DON'T", "-0.15 <s> CAFÉ DON'T -0.7"),
    "n-grams across sentences": CLEAN.replace("\\2-grams:", "\\2-grams:\n-1 <s> <s>\n-1 </s> CAFÉ"),
    "punctuation": CLEAN.replace("\\2-grams:", "-3 ,\n\\2-grams:\n-1 , CAFÉ\n-1 CAFÉ ,"),
}


@pytest.mark.parametrize("name", VARIANTS)
def test_files_as_people_save_them(read, name):
    assert Table.of(read(VARIANTS[name])) == Table.of(read(CLEAN))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("some words\n", ": not an ARPA model"),
        ("\\data\\\n", ": the model has no 1-grams"),
        (CLEAN[: CLEAN.index("-0.3 CAFÉ")], ": the file is cut short.* 3 2-grams and it has 1"),
        (CLEAN.replace("ngram 2=3", "ngram two"), ":3: expected 'ngram"),
        (CLEAN.replace("2=3", "2=3000000000"), ":3: more than 200,000,000"),
        (CLEAN.replace("-0.6", "-0,6"), ":8: the log probability is not a number"),
        (CLEAN.replace("-0.6", "nan"), ":8: the log probability is not a number"),
        (CLEAN.replace("-0.6", "0.6"), ":8: a log probability cannot be positive"),
        (CLEAN.replace("CAFÉ -0.2", "CAFÉ NOIR"), ":9: the back-off weight is not a number"),
        (CLEAN.replace("-0.3 CAFÉ DON'T", "-0.3 CAFÉ"), ":14: expected a log probability, 2 word"),
        (CLEAN.replace("-0.3 CAFÉ", "-0.3 TEA"), ":14: a word of this n-gram is not among the 1-grams"),
        (CLEAN.replace("DON'T </s>", "CAFÉ DON'T"), ":15: this n-gram is also on line 14"),
        (CLEAN.replace("\\3-grams", "\\4-grams"), r":17: expected '\\3-grams:'"),
        (CLEAN.replace("</s>", "STOP"), ": </s> is not among the 1-grams"),
    ],
    ids=lambda value: value[:30] if value.startswith(":") else "",
)
def test_faults_name_their_place(read, text, message):
    with pytest.raises(InputError, match=r"lm\.arpa" + message):
        read(text)


def test_a_missing_history_is_filled_in_by_backing_off(read):
    table = Table.of(read(CLEAN.replace("-0.2 <s> CAFÉ -0.05\n", "")))
    assert table.sentence_cost(["CAFÉ", "DON'T"]) == pytest.approx((0.3 + 0.4 + 0.15 + 0.25) * LN10)


def test_what_is_impossible_gets_no_arc(read):
    acceptor = ngram_acceptor(read(CLEAN.replace("<s> -0.3", "<s> -99")), ["<eps>", "CAFÉ", "DON'T"])
    assert cheapest_cost(acceptor, [1]) < cheapest_cost(acceptor, [2]) == math.inf


@pytest.mark.parametrize(("order", "name"), [(1, "lm.arpa"), (5, "lm.arpa.gz")])
def test_round_trip(tmp_path, order, name):
    model = estimate_ngram(random_text(0, sentences=60, words=9), NgramSettings(order=order, max_ngrams=300))
    write_arpa(model, tmp_path / name)
    written, read = Table.of(model), Table.of(read_arpa(tmp_path / name))
    assert read.costs == pytest.approx(written.costs, abs=1e-5)
    assert read.backoffs == pytest.approx(written.backoffs, abs=1e-5)


@pytest.mark.parametrize("order", [2, 3])
def test_spellings_of_one_word_are_merged(tmp_path, order):
    text = [[{"W1": "w0", "W5": "w2"}.get(word, word) for word in words] for words in random_text(3, 40, words=8)]
    model = estimate_ngram(text, NgramSettings(order=order))
    write_arpa(model, tmp_path / "lm.arpa")
    cased, merged = Table.of(model), Table.of(read_arpa(tmp_path / "lm.arpa"))
    assert merged.is_normalised()
    assert sorted(merged.predicted) == sorted({word.upper() for word in cased.predicted} - {"</S>"} | {"</s>"})
    together = sum(cased.probability((), a) * cased.probability((a,), b) for a in ("W0", "w0") for b in ("W2", "w2"))
    assert merged.probability((), "W0") * merged.probability(("W0",), "W2") == pytest.approx(together, rel=1e-4)


@pytest.mark.skipif(not MINILIBRI.exists(), reason="needs the shared corpora")
def test_a_real_model_has_the_ngrams_that_its_header_announces():
    unigrams, bigrams, trigrams = read_arpa(MINILIBRI).sizes
    assert (unigrams, bigrams, trigrams) == (32675, 223989, 95098)


def test_only_plain_spaces_and_tabs_end_a_word(tmp_path):
    (tmp_path / "lm.arpa").write_text(CLEAN.replace("CAFÉ", "NEW\u00a0YORK"), encoding="utf-8")
    assert sorted(read_arpa(tmp_path / "lm.arpa").words) == ["DON'T", "NEW-YORK"]
