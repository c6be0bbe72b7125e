import json
import pickle
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import soundfile
import typer
from typer.testing import CliRunner

from flows.commands.validate import validate
from senone.alignment.cutting import piece_of
from senone.corpus.audio import read_audio
from senone.corpus.load import load_corpus, with_all_splits, with_pieces
from senone.corpus.long_recordings import find_long
from senone.corpus.settings import CorpusSettings
from senone.problems import ProblemsError
from senone.validation import validate_corpus

ROOT = Path(__file__).parents[3]
DEFAULTS = CorpusSettings()
NOISE = np.random.default_rng(0).uniform(-0.5, 0.5, 16000)


def write(root, files):
    for name, text in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_bytes(text if isinstance(text, bytes) else text.encode())


def manifest(*rows):
    return "\n".join(["id,audio,text,start,end", *rows])


@pytest.fixture
def root(tmp_path):
    for name in "abcde":
        soundfile.write(tmp_path / f"{name}.wav", NOISE, 16000)
    write(tmp_path, {"train.csv": manifest("a,a.wav,yes", "b,b.wav,no", "c,c.wav,no")})
    write(tmp_path, {"dev.csv": manifest("d,d.wav,yes"), "test.csv": manifest("e,e.wav,no")})
    write(tmp_path, {"lexicon.txt": "YES Y EH S\nNO N OW\n"})
    return tmp_path


def run_validate(*arguments):
    app = typer.Typer()
    app.command()(validate)
    return CliRunner().invoke(app, list(map(str, arguments)))


@pytest.mark.parametrize(
    ("row", "message", "duration"),
    [
        ("x,gone.wav,yes", "No such file", 0),
        ("x,,yes", "no audio given", 0),
        ("x,lexicon.txt,yes", "not audio", 0),
        ("x,empty.wav,yes", "no samples", 0),
        ("x,x.wav,...", "transcript is empty", 1),
        ("x,x.wav," + "yes " * 30, "more than 1.00 s", 1),
        ("x,x.wav,yes,0.5,0.51", "only 10 ms", 0.01),
        ("x,x.wav,yes,0.7,0.2", "not in a recording", 0),
        ("x,x.wav,yes,-0.5,0.2", "not in a recording", 0),
        ("x,x.wav,yes,0.5,9", "ends 8.000 s after", 0.5),
    ],
)
def test_a_bad_utterance_leaves_train_but_stays_in_test(root, row, message, duration):
    soundfile.write(root / "empty.wav", NOISE[:0], 16000)
    soundfile.write(root / "x.wav", NOISE, 16000)
    write(root, {"train.csv": manifest("a,a.wav,yes", row), "test.csv": manifest(row)})
    corpus = load_corpus(root, DEFAULTS)
    assert [each.id for each in corpus.splits["train"] + corpus.splits["test"]] == ["a", "x"]
    assert corpus.durations["test"] == pytest.approx((duration,))
    assert [(Path(each.file).name, each.line) for each in corpus.problems] == [("train.csv", 3), ("test.csv", 2)]
    assert all(message in each.message and each.remedy and not each.fatal for each in corpus.problems)


def test_a_segment_may_end_at_minus_one_or_just_past_the_end(root):
    write(root, {"train.csv": manifest("a,a.wav,yes,0.5,-1", "b,b.wav,no,0.5,1.005")})
    corpus = load_corpus(root, DEFAULTS)
    assert corpus.durations["train"] == (0.5, 0.5)
    assert [each.message for each in corpus.problems] == ["b is kept: the segment ends 0.005 s after its recording"]


def test_overlong_training_audio_is_left_out(root):
    write(root, {"train.csv": manifest("a,a.wav,yes,0,0.4", "b,b.wav,no")})
    corpus = load_corpus(root, CorpusSettings(max_seconds=0.5))
    assert [len(split) for split in corpus.splits.values()] == [1, 1, 1]
    assert "max_seconds" in corpus.problems[0].remedy


def test_fatal_problems_come_all_at_once(root):
    write(root, {"train.csv": manifest("a,a.wav,yes", "a,b.wav,no", "c,c.wav,no,soon", 'd,d.wav,no,"1,234"')})
    write(root, {"dev.csv": "name,words\nd,yes\n", "test.csv": manifest("e,e.wav,né").encode("latin-1")})
    with pytest.raises(ProblemsError) as raised:
        load_corpus(root, DEFAULTS)
    for place in ("train.csv:3", "train.csv:4", "train.csv:5", "dev.csv:1", "test.csv:2"):
        assert place in str(raised.value)
    assert pickle.loads(pickle.dumps(raised.value)).problems == raised.value.problems  # It crosses processes.


@pytest.mark.parametrize(
    ("files", "message"),
    [
        ({}, "no training utterances"),
        ({"a.wav": ""}, "has a transcript"),
        ({"train.tsv": "audio\ttext\ngone.wav\tyes\n"}, "has 0 of 1.*gone.wav"),
        ({"train.tsv": "audio\ttext\n", "train.csv": "audio,text\n"}, "also claims"),
        ({"x.csv": "audio,text\n", "y.csv": "audio,text\n"}, "unclear"),
        ({"train.xlsx": ""}, "CSV"),
        ({"train.jsonl": '{"audio": "a.wav", "text": "x"}\n{"audio": '}, "jsonl:2: this is not valid JSON"),
        ({"train.jsonl": "[" * 100_000}, "not valid JSON"),
        ({"supervisions.jsonl": '{"recording_id": "a"}'}, "no recordings manifest"),
        ({"cuts.jsonl": '{"supervisions": [{}]}'}, "has no 'start'"),
        ({"train/wav.scp": "a a.wav\n"}, "text: cannot be read"),
        ({"train/wav.scp": "a a.wav\n", "train/text": "a yes\n", "train/segments": ""}, "segments: the file is empty"),
        ({"a.wav": "", "a.TextGrid": "nonsense"}, "not a TextGrid"),
    ],
)
def test_what_cannot_be_read_says_why(tmp_path, files, message):
    write(tmp_path, files)
    with pytest.raises(ProblemsError, match=message):
        load_corpus(tmp_path, DEFAULTS)


def test_missing_splits_are_cut_from_train(root):
    (root / "dev.csv").unlink()
    corpus = load_corpus(root, DEFAULTS)
    assert [len(split) for split in corpus.splits.values()] == [2, 1, 1]
    assert corpus.splits["test"][0].id == "e"
    assert corpus.speaker_dependent
    alone = load_corpus(root / "train.csv", DEFAULTS)
    assert [len(split) for split in alone.splits.values()] == [1, 1, 1]
    assert alone.lexicon == root / "lexicon.txt"


@pytest.mark.parametrize(("rates", "chosen"), [((44100, 48000), 16000), ((8000, 16000), 8000), ((11025, 11025), 11025)])
def test_the_rate_follows_train_alone(root, rates, chosen):
    for name, rate in zip("abe", (*rates, 4000), strict=True):
        soundfile.write(root / f"{name}.wav", np.resize(NOISE, rate), rate)
    corpus = load_corpus(root, DEFAULTS)
    assert corpus.sample_rate == chosen
    assert "sampled below" in corpus.problems[0].message
    assert load_corpus(root, CorpusSettings(sample_rate=6000)).sample_rate == 6000


def test_repeats_and_leaks_are_reported(root):
    write(root, {"test.csv": manifest("a,a.wav,yes", "a,a.wav,yes")})
    corpus = load_corpus(root, DEFAULTS)
    assert len(corpus.splits["test"]) == 1
    assert "counts once" in corpus.problems[0].message
    assert "also in train" in corpus.problems[1].message


def test_of_two_transcripts_for_one_recording_the_first_is_used(root):
    write(root, {"train.csv": "audio,text\na.wav,yes\na.wav,no\n"})
    corpus = load_corpus(root, DEFAULTS)
    assert [each.words for each in corpus.splits["train"]] == [("YES",)]
    assert "another transcript" in corpus.problems[0].message


def test_segments_with_unknown_column_names_do_not_pass_silently(root):
    write(root, {"train.csv": "id,audio,text,from_ms\nx,a.wav,yes,0\ny,a.wav,no,500\n"})
    (problem,) = load_corpus(root, DEFAULTS).problems
    assert "`start` and `end`" in problem.remedy


def test_a_duration_counts_only_among_segments(root):
    write(root, {"train.csv": "audio,text,offset,duration\na.wav,yes,,0.25\na.wav,no,0.25,0.5\n"})
    write(root, {"test.csv": "audio,text,duration\ne.wav,yes,0.25\n"})
    durations = load_corpus(root, DEFAULTS).durations
    assert (durations["train"], durations["test"]) == ((0.25, 0.5), (1.0,))


def test_an_unknown_command_runs_only_when_allowed(root):
    (root / "train.csv").unlink()
    write(root, {"train/wav.scp": "a touch ran; cat a.wav |\nb false |\n", "train/text": "a yes\nb no\nc no\n"})
    assert any(each.fatal and "allow_commands" in each.remedy for each in validate_corpus(root, DEFAULTS).problems)
    assert not list(root.rglob("ran"))
    corpus = load_corpus(root, CorpusSettings(allow_commands=True))
    (utterance,) = corpus.splits["train"]
    np.testing.assert_allclose(read_audio(utterance, 16000), NOISE, atol=1e-4)
    assert utterance.audio == root / "a.wav"
    assert "failed with status 1" in corpus.problems[0].message
    assert "no line in wav.scp" in corpus.problems[1].message


def test_validate_also_decodes_and_reads_everything(root):
    soundfile.write(root / "a.wav", 0 * NOISE, 16000)
    soundfile.write(root / "b.wav", NOISE, 16000, format="FLAC")
    write(root, {"b.wav": (root / "b.wav").read_bytes()[:9000], "test.csv": manifest("e,e.wav,maybe")})
    write(root, {"lexicon.txt": "YES Y EH S\nNO N OW\nOOPS\n", "lm.arpa": "no model", "lm_text.txt": b"\n\xe9"})
    result = run_validate(root, "--json")
    problems = json.loads(result.stdout)["problems"]
    assert result.exit_code == 1
    assert [(Path(each["file"]).name, each["line"], each["fatal"]) for each in problems] == [
        ("lexicon.txt", 3, True),
        ("lm.arpa", None, True),
        ("lm_text.txt", 2, True),
        ("test.csv", 2, False),
        ("train.csv", 2, False),
        ("train.csv", 3, False),
    ]
    assert "MAYBE" in problems[3]["message"]
    assert "digital silence" in problems[4]["message"]


def test_warnings_fail_only_a_strict_check(root):
    assert run_validate(root, "--strict").exit_code == 0
    write(root, {"test.csv": manifest("e\x1b[2J,gone.wav,no")})
    result = run_validate(root)
    assert (result.exit_code, run_validate(root, "--strict").exit_code) == (0, 1)
    assert "test.csv:2: e\\x1b[2J still counts in test" in result.stdout


def test_loading_needs_no_slow_library():
    code = "import sys, senone.corpus.load; print(*{'numba', 'scipy', 'torch'} & sys.modules.keys())"
    assert subprocess.check_output([sys.executable, "-c", code], cwd=ROOT).strip() == b""


@pytest.mark.skipif(not (ROOT / "../shared/corpora/an4").is_dir(), reason="needs the real corpora")
def test_real_speech_raises_no_alarm():
    corpus = validate_corpus(ROOT / "../shared/corpora/an4", DEFAULTS)
    assert [len(split) for split in corpus.splits.values()] == [844, 104, 130]
    assert (corpus.sample_rate, corpus.speaker_dependent, corpus.problems) == (16000, False, ())


@pytest.mark.parametrize("workspace", [".", "exp"])
def test_a_workspaces_hypotheses_are_not_transcripts(tmp_path, workspace):
    write(tmp_path, {f"wav/{name}.txt": "right" for name in "abcde"})
    for name in "abcde":
        soundfile.write(tmp_path / "wav" / f"{name}.wav", NOISE, 16000)
    hypotheses = "".join(f"{name} wrong\n" for name in "abcde")
    write(tmp_path / workspace, {"workspace.json": "{}", "artifacts/score/hypotheses.txt": hypotheses})
    assert {each.words for split in load_corpus(tmp_path, DEFAULTS).splits.values() for each in split} == {("RIGHT",)}


def test_an_arpa_model_goes_before_a_word_list(root):
    write(root, {"lm.arpa": "", "wordlist.txt": "yes"})
    corpus = load_corpus(root, DEFAULTS)
    assert (corpus.lm.name, corpus.grammar) == ("lm.arpa", None)
    assert any("wordlist.txt: this is not used" in str(problem) for problem in corpus.problems)


@pytest.mark.parametrize(
    ("durations", "cut"),
    [([30] * 9, []), ([90, *[5] * 100], []), ([90, 45, *[5] * 10], [0, 1]), ([5, 301, 41, *[30] * 100], [1, 2])],
)
def test_long_recordings_are_cut_when_one_is_very_long_or_they_hold_much(durations, cut):
    assert find_long(durations, DEFAULTS.max_seconds) == cut


def test_one_long_recording_is_a_corpus_whose_splits_wait_for_the_cut(tmp_path):
    soundfile.write(tmp_path / "talk.wav", np.resize(NOISE, 310 * 4000), 4000)
    write(tmp_path, {"talk.txt": "yes no " * 100, "lexicon.txt": "YES Y EH S\nNO N OW\n"})
    corpus = validate_corpus(tmp_path, DEFAULTS)
    assert (corpus.long, corpus.problems, corpus.splits["dev"]) == ({"talk"}, (), ())
    pieces = [piece_of(corpus.splits["train"][0], start, start + 4, ("YES",)) for start in range(0, 300, 10)]
    cut = with_all_splits(with_pieces(corpus, pieces), DEFAULTS)
    assert sorted((each for split in cut.splits.values() for each in split), key=lambda each: each.id) == pieces
    assert all(set(each) == {4} for each in cut.durations.values()) and cut.speaker_dependent and not cut.long


def test_a_first_record_without_text_does_not_hide_its_manifest(root):
    records = [{"audio_filepath": "a.wav"}, {"audio_filepath": "b.wav", "text": "no", "offset": "０．２５"}]
    (root / "train.csv").unlink()
    write(root, {"train_manifest.json": "\n".join(map(json.dumps, records))})
    corpus = load_corpus(root, DEFAULTS)
    assert [(each.id, each.start) for each in corpus.splits["train"]] == [("b", 0.25)]
    assert "transcript is empty" in corpus.problems[0].message


def test_a_segment_lasts_exactly_as_long_as_its_samples(root):
    write(root, {"train.csv": manifest("a,a.wav,yes,0.1,0.4", "b,a.wav,no,0.6,0.9", "c,a.wav,no,0.7,-1")})
    assert load_corpus(root, DEFAULTS).durations["train"] == (0.3, 0.3, 0.3)
