import pytest

from senone.errors import InputError
from senone.scoring.transcripts import read_transcripts, write_transcripts


def test_round_trip(tmp_path):
    transcripts = {"b": ("ÉTÉ", "<UNK>"), "a": ()}
    write_transcripts(tmp_path / "text", transcripts)
    assert (tmp_path / "text").read_bytes() == "b ÉTÉ <UNK>\na\n".encode()
    assert read_transcripts(tmp_path / "text") == transcripts


def test_an_id_with_a_space_is_not_written(tmp_path):
    with pytest.raises(InputError, match="'a b'"):
        write_transcripts(tmp_path / "text", {"a b": ()})


def test_trn_files(tmp_path):
    (tmp_path / "hyp.trn").write_text("one (uh) two (a)\n(b -1234)\n")
    assert read_transcripts(tmp_path / "hyp.trn") == {"a": ("one", "(uh)", "two"), "b": ()}


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("text", "a one\n\na two\n", ":3: .* also on line 1"),
        ("test.tsv", "id\taudio\tspeaker\ttext\n", ":1: this is a table"),
        ("hyp.trn", "one (a)\ntwo\n", ":2: .* parentheses"),
        ("ref.trn", "one { um / @ } (a)\n", ":1: alternatives"),
    ],
)
def test_faults_name_their_line(tmp_path, name, text, message):
    (tmp_path / name).write_text(text)
    with pytest.raises(InputError, match=message):
        read_transcripts(tmp_path / name)
