from itertools import product
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from praatio import textgrid

from senone.corpus.records import Utterance
from senone.errors import InputError
from senone.transcription.alternatives import join_alternatives
from senone.transcription.formats import as_ctm, as_srt, as_textgrid, file_name, read_ctm
from senone.transcription.records import Alternative, Span

WORDS = [Span("ZOË", 0.0, 0.5, 0.9), Span('SAY"S', 0.5, 0.75, 0.25), Span("是", 3661.0, 3661.5, 1.0)]


@pytest.mark.parametrize("words", [WORDS, []])
def test_praatio_reads_a_textgrid_back(tmp_path, words):
    (path := tmp_path / "a.TextGrid").write_text(as_textgrid({"words": words}, 3662, offset=2), encoding="utf-8")
    grid = textgrid.openTextgrid(str(path), includeEmptyIntervals=False, reportingMode="error")
    assert (grid.minTimestamp, grid.maxTimestamp) == (2, 3664)
    assert list(map(tuple, grid.getTier("words").entries)) == [(w.start + 2, w.end + 2, w.text) for w in words]
    assert [float(each.label) for each in grid.getTier("words confidence").entries] == [w.confidence for w in words]


def test_subtitles_break_at_pauses_and_stay_short():
    assert as_srt(WORDS) == '1\n00:00:00,000 --> 00:00:00,750\nZOË SAY"S\n\n2\n01:01:01,000 --> 01:01:01,500\n是\n\n'
    cues = as_srt([Span("SEVENTEEN", n / 10, (n + 1) / 10, 1) for n in range(50)]).strip().split("\n\n")
    lines = [cue.split("\n")[2:] for cue in cues]
    assert max(map(len, lines)) == 2 and max(len(line) for cue in lines for line in cue) <= 42
    assert sum(cue.count("SEVENTEEN") for cue in cues) == 50


def test_ctm_is_read_back_as_other_programs_write_it(tmp_path):
    (path := tmp_path / "a.ctm").write_text(
        "\ufeff;; note\r\nb A 1,5 0.5 late\r\n\r\n" + as_ctm("b", WORDS[:1]), "utf-8"
    )
    assert read_ctm(path) == {"b": [Span("ZOË", 0, 0.5, 1), Span("LATE", 1.5, 2, 1)]}
    path.write_text("b hello there\n")
    with pytest.raises(InputError, match=r"a\.ctm:1"):
        read_ctm(path)


def test_any_id_names_its_own_file_in_the_folder():
    ids = ["../up", "a/b", "a%2Fb", "é" * 300, "é" * 301, "plain"]
    names = [file_name(Utterance(id_, Path()), ".srt") for id_ in ids]
    assert len(set(names)) == len(ids) and names[-1] == "plain.srt"
    assert all(Path(name).name == name and name[0] != "." and len(name.encode()) < 255 for name in names)


@settings(derandomize=True, deadline=None, max_examples=50)
@given(st.lists(st.lists(st.integers(0, 30), min_size=1, max_size=4), min_size=1, max_size=4), st.integers(1, 12))
def test_joined_alternatives_are_the_cheapest_combinations(costs, count):
    pieces = [[Alternative(str(rank), cost) for rank, cost in enumerate(sorted(own))] for own in costs]
    every = {" ".join(each.text for each in way): sum(each.cost for each in way) for way in product(*pieces)}
    joined, least = join_alternatives(pieces, count), min(every.values())
    assert [each.cost + least for each in joined] == sorted(every.values())[:count]
    assert all(every[text] == cost + least for text, cost in joined)
