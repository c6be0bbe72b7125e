import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from senone.language.lexicon import Pronunciation, build_lexicon, read_lexicon, write_lexicon
from senone.problems import ProblemsError

CLEAN = {
    "A": (Pronunciation(("AH",)), Pronunciation(("EY",))),
    "CAFÉ": (Pronunciation(("K", "AE", "F", "EY")),),
    "IT'S": (Pronunciation(("IH", "T", "S")),),
}


def read(tmp_path, text):
    (tmp_path / "lexicon.txt").write_text(text, encoding="utf-8", newline="")
    return read_lexicon(tmp_path / "lexicon.txt")


@pytest.mark.parametrize(
    "text",
    [
        "A AH\nA EY\nCAFÉ K AE F EY\nIT'S IH T S\n",
        "\ufeffit’s\tIH T S\r\n\r\ncafe\u0301\u00a0K AE F EY \r\na\tEY\r\nA\tAH\r\na\tAH",
        ";;; a comment\n# another\nA  EY\nA(2)  AH\nCAFÉ K AE F EY # french\nIT'S IH T S\n<s> SIL\n, SIL\n",
        "A 1.0 AH\nA 1 EY\nCAFÉ 1,0 K AE F EY\nIT'S\t1.0\t0.2\t1.1\t0.9\tIH T S\n",
        'word,pronunciation\nA,AH\nA;EY\nCAFÉ,"K AE F EY"\nIT\'S,IH,T,S\n',
    ],
)
def test_every_form_reads_alike(tmp_path, text):
    assert list(read(tmp_path, text).items()) == list(CLEAN.items())


def test_the_likeliest_comes_first_and_duplicates_keep_their_best(tmp_path):
    assert read(tmp_path, "A 0.1 AH\nA 0.5 EY\nA 0.25 AH\n")["A"] == (
        Pronunciation(("EY",), 0.5),
        Pronunciation(("AH",), 0.25),
    )


def test_only_fillers_get_the_reserved_phones(tmp_path):
    lexicon = read(tmp_path, "!SIL sil\n<unk> spn\n[noise] NSN\n++UM++ +UM+\nSILLY sil li\n[uh] AH\nONE 1 7\n")
    assert {word: " ".join(each[0].phones) for word, each in lexicon.items()} == {
        "!SIL": "SIL",
        "<UNK>": "SPN",
        "[NOISE]": "SPN",
        "++UM++": "SPN",
        "SILLY": "sil li",
        "[UH]": "AH",
        "ONE": "1 7",
    }


def test_all_bad_lines_are_reported_together(tmp_path):
    with pytest.raises(ProblemsError) as raised:
        read(tmp_path, "A AH\nB\nC 1.5 S IY\nD 0.5\nE" + " IY" * 201)
    assert [problem.line for problem in raised.value.problems] == [2, 3, 4, 5]


PHONES = st.lists(st.sampled_from(["AH0", "a", "ʃ", "1", "12", "#", '"a', "@", "a:", ","]), min_size=1, max_size=5)
ENTRIES = st.tuples(
    st.sampled_from(["A", "IT'S", "<UNK>", "U.S", "É", "1,000", "#", "WORD", "[A,B]"]),
    st.builds(Pronunciation, PHONES.map(tuple), st.floats(1e-9, 1)),
)


@settings(derandomize=True, deadline=None, database=None)
@given(st.lists(ENTRIES, min_size=1, max_size=6))
def test_writing_and_reading_changes_nothing_and_order_does_not_matter(tmp_path_factory, entries):
    path = tmp_path_factory.getbasetemp() / "written.txt"
    write_lexicon(build_lexicon(entries), path)
    assert list(read_lexicon(path).items()) == list(build_lexicon(entries[::-1]).items())
