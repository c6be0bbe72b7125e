import json
import re
import shutil
import subprocess
import sys
from itertools import pairwise
from pathlib import Path

import numpy as np
import pytest
import soundfile
from praatio import textgrid

from senone.errors import InputError
from senone.recognizer import Recognizer
from tests.flows.commands.using import RATE, clips, error_rate, join, model_of, read_tsv, refusal, run


@pytest.mark.parametrize("system", ["tri", "dnn"])
def test_the_words_are_those_that_training_scored(trained, tiny_corpus, system):
    printed = run("transcribe", model_of(trained, system), tiny_corpus / "dev.tsv", "--workers", 2).stdout
    assert printed == Path(trained["systems"][system]["dev"]["hypotheses"]).read_text()


def test_a_moved_model_needs_no_orchestration(trained, tiny_corpus, tmp_path):
    path, _, _ = clips(tiny_corpus, "dev")[0]
    script = (
        "import sys; from flows.cli import app; app(sys.argv[1:], standalone_mode=False); "
        "print(*{'prefect', 'dask', 'torch', 'pyarrow', 'matplotlib'} & sys.modules.keys(), end='')"
    )
    moved = shutil.copytree(model_of(trained), tmp_path / "moved")
    done = subprocess.run([sys.executable, "-c", script, "transcribe", moved, path], capture_output=True, text=True)
    assert done.stdout == f"{path.stem} {Recognizer.load(moved).transcribe(path)}\n", done.stderr
    (moved / "graph.safetensors").write_bytes(b"cut short")
    with pytest.raises(InputError, match="damaged"):
        Recognizer.load(moved)


def test_times_confidences_and_alternatives(trained, tiny_corpus):
    recognizer = Recognizer.load(model_of(trained))
    right, wrong = [], []
    for path, samples, said in clips(tiny_corpus, "dev"):
        result = recognizer.recognize(samples, RATE, n_best=5)
        assert result.text == recognizer.transcribe(path) == recognizer.transcribe_speaker([path])[0]
        times = [0, *(time for word in result.words for time in (word.start, word.end)), result.seconds]
        assert times == sorted(times)
        texts, costs = zip(*result.alternatives, strict=True)
        assert len(set(texts)) == len(texts) <= 5 and costs[0] == 0 and list(costs) == sorted(costs)
        for word in result.words:
            (right if word.text in said else wrong).append(word.confidence)
    assert 0 < np.mean(wrong) < np.mean(right) <= 1
    assert recognizer.transcribe(np.zeros(10), RATE) == "" and recognizer.transcribe_speaker([]) == []


def test_one_bad_file_stops_no_other(trained, tiny_corpus, tmp_path):
    path, _, _ = clips(tiny_corpus, "dev")[0]
    for folder in "ab":
        (tmp_path / folder).mkdir()
        shutil.copyfile(path, tmp_path / folder / "take.mp3")
    (tmp_path / "a" / "broken.wav").write_text("not audio")
    for options in ([], ["--speaker", "Ann"]):
        result = run("transcribe", model_of(trained), tmp_path, "absent.wav", "--format", "json", *options, status=1)
        assert [each["id"] for each in json.loads(result.stdout)] == ["a-take", "b-take"]
        assert "broken.wav: is corrupt" in result.stderr and "absent.wav: cannot be read" in result.stderr
    assert "--out" in refusal("transcribe", model_of(trained), tmp_path, "--format", "srt")
    (tmp_path / "b" / "take.txt").write_text("my transcript")
    assert "your own" in refusal("transcribe", model_of(trained), tmp_path / "b", "--out", tmp_path / "b")


def test_a_long_recording_has_each_clips_words_at_its_times(trained, tiny_corpus, tmp_path):
    parts = clips(tiny_corpus)[:24]
    samples, starts = join(parts, pause=0.5)
    soundfile.write(tmp_path / "long.flac", samples, RATE)
    run("transcribe", model_of(trained), tmp_path / "long.flac", "--format", "TextGrid", "--out", tmp_path / "out")
    words = textgrid.openTextgrid(str(tmp_path / "out" / "long.TextGrid"), False).getTier("words").entries
    placed = [[word.label for word in words if start <= word.start < end] for start, end in pairwise(starts)]
    assert np.mean([error_rate([part], found) for part, found in zip(parts, placed, strict=True)]) < 0.3


@pytest.mark.skipif(not shutil.which("sctk"), reason="needs NIST's sctk")
def test_sclite_accepts_the_ctm_and_agrees_on_the_counts(trained, tiny_corpus, tmp_path):
    rows, dev = read_tsv(tiny_corpus / "dev.tsv"), trained["systems"]["mono"]["dev"]
    (tmp_path / "ref.stm").write_text("".join(f"{r['id']} 1 {r['speaker']} 0 100 {r['text']}\n" for r in rows))
    ctm = run("transcribe", model_of(trained, "mono"), tiny_corpus / "dev.tsv", "--format", "ctm").stdout
    (tmp_path / "hyp.ctm").write_text(ctm)
    command = ["sctk", "sclite", "-r", "ref.stm", "stm", "-h", "hyp.ctm", "ctm", "-o", "rsum", "stdout"]
    report = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=True).stdout
    _, words, _, *errors = map(int, re.findall(r"\d+", re.search(r"\| Sum .*", report)[0])[:6])
    ours = json.loads(run("score", dev["references"], dev["hypotheses"], "--weighted", "--json").stdout)
    assert [words, *errors] == [ours[name] for name in ("words", "substitutions", "deletions", "insertions")]


def test_a_new_grammar_and_lexicon_need_no_retraining(trained, tiny_corpus, tmp_path):
    path, _, said = clips(tiny_corpus, "dev")[0]
    phones = dict(line.upper().split(maxsplit=1) for line in (tiny_corpus / "lexicon.txt").read_text().splitlines())
    (lexicon := tmp_path / "new.dict").write_text(f"zorp {phones[said[0]]}\n")
    (grammar := tmp_path / "new.jsgf").write_text(
        f"#JSGF V1.0;\ngrammar g;\npublic <s> = (zorp | cheese) {' '.join(said[1:])};\n"
    )
    options, expected = ["--lexicon", lexicon, "--grammar", grammar], f"{path.stem} ZORP {' '.join(said[1:])}\n"
    assert "derived: CHEESE" in run("rebuild", model_of(trained), "--out", tmp_path / "new", *options).stderr
    assert run("transcribe", tmp_path / "new", path).stdout == expected
    assert "exists" in refusal("rebuild", model_of(trained), "--out", tmp_path / "new", *options)
    assert "has them: ZORP" in run("transcribe", model_of(trained), path, "--lexicon", lexicon).stderr

    lexicon.write_text("zorp Z AO R P\nzarp Z AA1 R QQ\n")
    message = refusal("transcribe", model_of(trained), path, *options)
    assert "new.dict:2: ZARP has the phone QQ" in message and "stress" in message


def test_the_models_own_language_model_rebuilds_its_graph(trained, tiny_corpus):
    own = Recognizer.load(model_of(trained))
    rebuilt = Recognizer.load(model_of(trained), lm=tiny_corpus / "lm.arpa", lexicon=tiny_corpus / "lexicon.txt")
    assert rebuilt.words == own.words and all(map(np.array_equal, rebuilt.graph, own.graph))


def test_search_finds_what_was_said(trained, tiny_corpus, tmp_path):
    run("index", model_of(trained), tiny_corpus / "dev.tsv", "--out", tmp_path / "index")
    run("align", model_of(trained), tiny_corpus / "dev.tsv", "--out", tmp_path / "aligned")
    parts = clips(tiny_corpus, "dev")
    (tmp_path / "terms.txt").write_text("\n".join(" ".join(said[1:3]).lower() for _, _, said in parts))
    options = "--keywords", tmp_path / "terms.txt", "--reference", tmp_path / "aligned" / "words.ctm"
    report = json.loads(run("search", tmp_path / "index", "zorp", *options, "--all", "--json").stdout)
    assert report["unknown_words"] == ["ZORP"] and report["occurrences"] >= len(parts)
    found = {(hit["id"], hit["term"]) for hit in report["hits"]}
    assert np.mean([(path.stem, " ".join(said[1:3])) in found for path, _, said in parts]) > 0.7
    assert report["correct"] > report["false_alarms"]
    assert "ATWV" in run("search", tmp_path / "index", *options).stdout
