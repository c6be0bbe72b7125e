import json

import pytest
import typer
from typer.testing import CliRunner

from flows.commands.score import score
from senone.errors import InputError


@pytest.fixture
def run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    app = typer.Typer()
    app.command()(score)

    def invoke(reference, hypothesis, *options):
        (tmp_path / "ref").write_bytes(reference.encode())
        (tmp_path / "hyp").write_bytes(hypothesis.encode())
        return CliRunner().invoke(app, ["ref", "hyp", *options], catch_exceptions=False)

    return invoke


def test_both_sides_are_normalised_unless_verbatim(run):
    files = "\ufeffa\tDon’t stop, Zoe\u0308!\r\n\r\n", "a DON'T\u00a0STOP ZOË\n"
    assert json.loads(run(*files, "--json").stdout)["error_rate"] == 0
    assert json.loads(run(*files, "--json", "--verbatim").stdout)["substitutions"] == 3


def test_ids_on_one_side_only_are_named(run):
    result = run("a one two\nb three\n", "a one two\nstray four\n", "--json")
    report = json.loads(result.stdout)
    assert (report["deletions"], report["insertions"], report["words"]) == (1, 0, 3)
    assert (report["missing_ids"], report["unknown_ids"]) == (["b"], ["stray"])
    assert "not scored: stray" in result.stderr


def test_the_weighted_alignment_is_printed_word_by_word(run):
    output = run("u the effect is clear", "u effect is not clear", "--weighted", "--align", "--confusions", "5").stdout
    assert "REF: THE EFFECT IS *** CLEAR\nHYP: *** EFFECT IS NOT CLEAR\n     D             I\n" in output
    assert "1  THE deleted" in output
    assert "WER 50.00% (2 errors in 4 words: 0 substituted, 1 deleted, 1 inserted)" in output


def test_costs_are_adjustable(run):
    report = json.loads(run("u a b", "u b c", "--substitution-cost", "2", "--align", "--json").stdout)
    assert report["alignments"]["u"]["pairs"] == [["A", "B"], ["B", "C"]]


def test_speakers_and_a_second_system(run, tmp_path):
    (tmp_path / "utt2spk").write_text("a first\nb second\n")
    result = run("a x y\nb x y\n", "a x y\nb x z\n", "--speakers", "utt2spk", "--against", "ref", "--json")
    report = json.loads(result.stdout)
    assert {name: counts["error_rate"] for name, counts in report["speakers"].items()} == {"first": 0, "second": 0.5}
    assert (report["comparison"]["difference"], report["comparison"]["p_value"]) == (0.25, 1)


def test_an_empty_reference_file_is_refused(run):
    with pytest.raises(InputError, match="ref: there are no utterances"):
        run("\n", "a word\n")


def test_markers_are_not_speech(run):
    files = "a <sil> hello [door slams]\n", "a hello <unk>\n"
    report = json.loads(run(*files, "--json").stdout)
    assert (report["error_rate"], report["words"]) == (0, 1)
