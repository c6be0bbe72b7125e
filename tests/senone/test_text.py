import gzip
import unicodedata

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from senone import text
from senone.errors import InputError
from senone.text import is_marker, normalise, normalise_word, read_lines

TRICKY = "aAßẞİıiéǰΐσςᾳა한कि्'’-._,:!?<>[]{}/+#15 \t\u00a0\u0301\u0307\u0323\u00ad\u200dSILs"
TEXTS = st.text(TRICKY, max_size=14) | st.lists(st.integers(1, 0x3100).map(chr), max_size=10).map("".join)
quick = settings(derandomize=True, deadline=None, max_examples=300, database=None)


@pytest.mark.parametrize(
    ("sentence", "words"),
    [
        ("“Don’t,” she said -- it's well‑known…", "DON'T SHE SAID IT'S WELL-KNOWN"),
        ("yes,no\u00a0maybe—so/such", "YES NO MAYBE SO SUCH"),
        ("'Tell 'em' of A.'s dogs' U.S. trip.", "TELL EM OF A'S DOGS U.S TRIP"),
        ("Straße STRAẞE İzmir izmir", "STRASSE STRASSE IZMIR IZMIR"),
        ("¿Que\u0301 an\u0303o?", "QUÉ AÑO"),
        ("नमस्ते, दुनिया।", "नमस्ते दुनिया"),
        ("你好，世界。ｏｋ", "你好 世界 OK"),
        ("გამარჯობა", "გამარჯობა"),
        ("<s> <unk>, [door slams]a !SIL ++breath++ </s>", "<UNK> [DOOR_SLAMS] A !SIL ++BREATH++"),
        ("$1,000.50 at 9:30 & co\u00adop", "$1,000.50 AT 9:30 & COOP"),
        (" ... ", ""),
    ],
)
def test_sentences(sentence, words):
    assert normalise(sentence) == tuple(words.split())


@quick
@given(TEXTS)
def test_normalising_twice_changes_nothing(sentence):
    words = normalise(sentence)
    assert normalise(" ".join(words)) == words
    assert tuple(map(normalise_word, words)) == words


@quick
@given(TEXTS)
def test_case_and_composition_do_not_matter(sentence):
    for form in (sentence.lower(), unicodedata.normalize("NFD", sentence), unicodedata.normalize("NFC", sentence)):
        assert normalise(form) == normalise(sentence)


@pytest.mark.parametrize("entry", ["'EM", "A.'S", "A.", "mother-in-law", "<unk>", "[noise]", "!SIL", "l’été", "AT&T"])
def test_an_entry_meets_its_use_in_a_transcript(entry):
    assert normalise(f"say {entry} now") == ("SAY", normalise_word(entry), "NOW")


def test_markers():
    assert all(map(is_marker, ["<UNK>", "[NOISE]", "{BREATH}", "!SIL", "++UM++"]))
    assert not any(map(is_marker, ["SIL", "C++", "+", ""]))


@pytest.mark.parametrize("ending", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize("name", ["a.txt", "a.txt.gz"])
def test_lines(tmp_path, name, ending):
    data = ending.join(["\ufeffé", "", "b\u2028c"]).encode()
    (tmp_path / name).write_bytes(gzip.compress(data) if name.endswith("gz") else data)
    assert list(read_lines(tmp_path / name)) == [(1, "é"), (2, ""), (3, "b\u2028c")]


@pytest.mark.parametrize(
    ("name", "data", "message"),
    [
        ("a.txt", "a\né\n".encode("latin-1"), r"a\.txt:2: .*UTF-8"),
        ("a.txt", "a\n".encode("utf-16-le"), r"a\.txt:1: .*UTF-8"),
        ("a.gz", gzip.compress(b"abc\n" * 100)[:-9], r"a\.gz: cannot be read"),
        ("a.txt", b"a\n" + b"b" * 101, r"a\.txt:2: .*limit"),
    ],
)
def test_unreadable_text_is_named(tmp_path, monkeypatch, name, data, message):
    monkeypatch.setattr(text, "MAX_LINE_LENGTH", 100)
    (tmp_path / name).write_bytes(data)
    with pytest.raises(InputError, match=message):
        list(read_lines(tmp_path / name))


def test_colour_codes_and_paired_style_tags_are_not_words(tmp_path):
    assert normalise("\x1b[32mturn <i>it</i> on\x1b[0m <b>") == ("TURN", "IT", "ON", "<B>")
    (tmp_path / "text").write_text("\x1b[1;32mana-01\x1b[0m yes\n")
    assert list(read_lines(tmp_path / "text")) == [(1, "ana-01 yes")]
