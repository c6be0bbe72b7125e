# ruff: noqa: SIM905 (lists of phones read better as text)

import pytest

from senone.attributes.table import ARPABET, read_table, targets_for
from senone.errors import InputError

CMU = ("AA AE AH AO AW AY B CH D DH EH ER EY F G HH IH IY JH K L M N NG OW OY P R S SH T TH UH UW V W Y Z ZH").split()
TIMIT = "ax ax-h axr ix ux bcl dcl gcl pcl tcl kcl dx nx q hv el em en eng epi pau h#".split()
CLEAN = "phone\tvoicing\theight\nb\tvoiced\t-\né\tvoiced\tmid high\n"


def rows_of(table, phones):
    values, classes, _ = targets_for(table, phones)
    return [tuple(names[index] for names, index in zip(values.values(), row, strict=True)) for row in classes]


def read(tmp_path, content):
    (path := tmp_path / "table.csv").write_bytes(content if isinstance(content, bytes) else content.encode())
    return read_table(path)


def test_the_shipped_table_covers_timit_and_tells_all_of_cmudict_apart():
    table = read_table(ARPABET)

    assert " ".join(table.features) == "sonority voicing manner place height backness roundness tenseness"
    assert targets_for(table, ["SIL", "SPN", *CMU, *TIMIT]).unlisted == []
    assert len(set(rows_of(table, CMU))) == len(CMU)
    assert len(set(rows_of(table, ["AA", "aa", "AA1", "aa0"]))) == 1


def test_a_phones_own_row_goes_before_one_of_another_case_or_stress(tmp_path):
    table = read(tmp_path, "phone,kind\ne,small\nE,capital\ne1,stressed\n")

    found = rows_of(table, ["e", "E", "E1", "ˈe1", "ж", "SIL"])

    assert [kind for (kind,) in found[:3] + found[4:]] == ["small", "capital", "stressed", "unlisted", "silence"]
    assert targets_for(table, ["SIL", "SPN", "ж", "E2"]).unlisted == ["ж"]


@pytest.mark.parametrize(
    "saved",
    [
        "\ufeffPhone,Voicing,Height\r\nb,Voiced,\r\né,voiced,mid high\r\n,,\r\n",
        'sep=;\n"phone";"voicing";"height";;\n"b";"voiced";"N/A";;\n"e\u0301";"voiced";"mid high";;',
        "Phone features\t\t\n\nphone\tvoicing\theight\n# stops\nb \tvoiced\né\tvoiced\tmid\xa0high\nb\tvoiced\t–\n",
        "phone, voicing, height\rb, voiced, -\ré, voiced, mid high\r",
    ],
)
def test_a_table_from_a_spreadsheet_reads_as_a_clean_one(tmp_path, saved):
    assert read(tmp_path, saved) == read(tmp_path, CLEAN)


def test_columns_may_be_lined_up_with_spaces(tmp_path):
    assert read(tmp_path, "phone  voicing\nb      voiced\n").rows == {"b": ("voiced",)}


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("b\tvoiced\n", r":1: there is no header"),
        ("phone\tvoicing\n", r":1: no phone follows"),
        ("phone\tplace\tPlace\nb\tx\ty\n", r":1: each column needs a name"),
        (CLEAN + "p\tunvoiced\t-\tstop\n", r":4: p has 3 values for 2 features"),
        (CLEAN + "p unvoiced -\n", r":4: the row must start with one phone"),
        (CLEAN + "p,unvoiced,-\n", r":4: the row must start with one phone"),
        (CLEAN + "b\tunvoiced\t-\n", r":4: b has a row already"),
        (CLEAN.encode("utf-16"), r"save the file as UTF-8"),
        pytest.param(CLEAN + "\n" * 20_000, r"too large", id="long"),
    ],
)
def test_a_faulty_table_is_refused_with_its_line(tmp_path, content, message):
    with pytest.raises(InputError, match=message):
        read(tmp_path, content)
