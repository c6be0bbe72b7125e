import itertools
import re
import shutil
import subprocess

import jiwer
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from senone.errors import InputError
from senone.scoring.alignment import Pair, align_words
from senone.scoring.display import describe_alignment
from senone.scoring.errors import Score, align_all, commonest_confusions, count_errors, score, utterance_errors
from senone.scoring.settings import EditCosts
from senone.scoring.significance import compare

sentences = st.lists(st.sampled_from(["A", "BE", "SEA", "É"]), max_size=6)


def random_transcripts(seed, count):
    random = np.random.default_rng(seed)
    return {f"s_{n}": random.choice(["A", "BE", "SEA", "DEE"], random.integers(1, 12)).tolist() for n in range(count)}


def cheapest(reference, hypothesis, costs):
    if not reference or not hypothesis:
        return costs.deletion * len(reference) + costs.insertion * len(hypothesis)
    return min(
        cheapest(reference[1:], hypothesis[1:], costs) + costs.substitution * (reference[0] != hypothesis[0]),
        cheapest(reference[1:], hypothesis, costs) + costs.deletion,
        cheapest(reference, hypothesis[1:], costs) + costs.insertion,
    )


@settings(derandomize=True, deadline=None, max_examples=60)
@given(
    sentences, sentences, st.none() | st.builds(EditCosts, **dict.fromkeys(EditCosts.model_fields, st.integers(1, 9)))
)
def test_an_alignment_keeps_every_word_and_is_the_cheapest(reference, hypothesis, costs):
    pairs = align_words(reference, hypothesis, costs)
    assert [pair.reference for pair in pairs if pair.reference] == reference
    assert [pair.hypothesis for pair in pairs if pair.hypothesis] == hypothesis
    unit = EditCosts(substitution=1, deletion=1, insertion=1)
    paid = sum(getattr(costs or unit, pair.kind, 0) for pair in pairs)
    assert paid == cheapest(reference, hypothesis, costs or unit)
    assert count_errors(reference, hypothesis) == cheapest(reference, hypothesis, unit)


def test_rates_are_jiwers():
    references, hypotheses = random_transcripts(0, 50), random_transcripts(1, 50)
    texts = [[" ".join(words) for words in side.values()] for side in (references, hypotheses)]
    result = score(references, hypotheses)
    assert result.error_rate == pytest.approx(jiwer.wer(*texts))
    assert result.character_error_rate == pytest.approx(jiwer.cer(*texts))
    assert Score.model_validate_json(result.model_dump_json()) == result


@pytest.mark.skipif(not shutil.which("sctk"), reason="needs NIST's scoring toolkit")
def test_weighted_counts_are_sclites(tmp_path):
    references, hypotheses = random_transcripts(2, 500), random_transcripts(3, 500)
    for name, side in (("ref", references), ("hyp", hypotheses)):
        (tmp_path / name).write_text("".join(f"{' '.join(words)} ({id_})\n" for id_, words in side.items()))
    command = ["sctk", "sclite", "-r", "ref", "trn", "-h", "hyp", "trn", "-i", "spu_id", "-o", "pralign", "stdout"]
    output = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=True).stdout
    found = re.findall(r"id: \((\S+)\)\nScores: \(#C #S #D #I\) \d+ (\d+) (\d+) (\d+)", output)
    ours = utterance_errors(align_all(references, hypotheses, EditCosts()))
    assert {id_: tuple(map(int, counts)) for id_, *counts in found} == {
        id_: (counts.substitutions, counts.deletions, counts.insertions) for id_, counts in ours.items()
    }


def test_no_utterance_is_dropped():
    references = {"missing": ["A", "B"], "empty": ["C"], "silent": [], "right": ["D"]}
    hypotheses = {"empty": [], "silent": ["E", "F"], "right": ["D"]}
    result = score(references, hypotheses, {"missing": "x", "right": "x", "empty": None})
    assert (result.deletions, result.insertions, result.words, result.error_rate) == (3, 2, 4, 1.25)
    assert (result.utterances, result.wrong_utterances) == (4, 3)
    assert {name: counts.errors for name, counts in result.speakers.items()} == {"x": 2}
    assert score({}, {}).interval == (0, 0)


def test_the_interval_is_binomial_for_isolated_words_in_any_order():
    references = {str(n): ["YES"] for n in range(1000)}
    hypotheses = {str(n): ["NO" if n < 200 else "YES"] for n in range(1000)}
    interval = score(references, hypotheses).interval
    margin = 1.96 * np.sqrt(0.2 * 0.8 / 1000)
    assert interval == pytest.approx((0.2 - margin, 0.2 + margin), abs=0.003)
    assert score(dict(reversed(references.items())), hypotheses).interval == interval


def test_the_p_value_is_that_of_all_swaps():
    errors = [(3, 0), (2, 0), (1, 0), (2, 1), (0, 1), (4, 1), (2, 2), (1, 0), (0, 2), (3, 1)]
    references = {str(n): ["A"] * 4 for n in range(len(errors))}
    first, second = ({str(n): ["A"] * (4 - pair[side]) for n, pair in enumerate(errors)} for side in (0, 1))
    differences = np.array([one - other for one, other in errors])
    swaps = np.array(list(itertools.product([-1, 1], repeat=len(errors))))
    result = compare(references, first, second)
    assert result.p_value == pytest.approx(np.mean(np.abs(swaps @ differences) >= differences.sum()), abs=0.01)
    assert result.interval[0] < result.difference == differences.sum() / 40 < result.interval[1]
    assert compare(references, first, first).p_value == 1


def test_confusions_come_commonest_first():
    alignments = align_all({"1": ["B", "X"], "2": ["B"], "3": ["A"]}, {"1": ["P", "X"], "2": ["P"]})
    assert commonest_confusions(alignments) == [(Pair("B", "P"), 2), (Pair("A", None), 1)]


def test_a_printed_alignment_wraps_and_allows_for_wide_characters():
    printed = describe_alignment([Pair("中文", "A"), Pair("B", None), Pair("LONGER", "LONGER")], width=12)
    assert printed.split("\n") == ["REF: 中文 B", "HYP: A    *", "     S    D", "REF: LONGER", "HYP: LONGER", ""]


def test_a_weighted_alignment_has_a_limit():
    with pytest.raises(InputError, match="too long"):
        align_words(["A"] * 40_000, ["B"] * 40_000, EditCosts())
