"""Training on, and scoring, long recordings of synthetic speech."""

import shutil
from pathlib import Path

import numpy as np
import pytest
import soundfile

from benchmarks.in_process import train
from flows.preparation import prepare
from flows.recipe import load_recipe
from senone.recognizer import Recognizer
from senone.scoring.transcripts import read_transcripts
from tests.flows.commands.using import RATE, clips, join, model_of


def write_talk(folder, parts):
    """The start of each part, after writing them as one recording."""
    folder.mkdir(parents=True)
    samples, starts = join(parts, pause=0.1)
    soundfile.write(folder / "talk.wav", samples + np.random.default_rng(0).normal(0, 0.002, len(samples)), RATE)
    (folder / "talk.txt").write_text(" ".join(word for _, _, said in parts for word in said))
    return starts


def test_one_long_recording_is_enough_and_another_is_scored_whole(senone, tiny_corpus, tmp_path):
    corpus, workspace = tmp_path / "corpus", tmp_path / "workspace"
    write_talk(corpus / "train", clips(tiny_corpus))
    write_talk(corpus / "test", clips(tiny_corpus, "dev") + clips(tiny_corpus, "test"))
    for name in ("lexicon.txt", "lm.arpa", "recipe.yaml"):
        shutil.copyfile(tiny_corpus / name, corpus / name)
    result = senone.train(corpus, workspace, systems="mono")

    splits, said = result["corpus"]["splits"], len((corpus / "train" / "talk.txt").read_text().split())
    assert splits["dev"]["utterances"] and splits["train"]["words"] + splits["dev"]["words"] > 0.85 * said
    assert {"cut/seed", "cut/1/align"} < {stage["name"] for stage in result["stages"]}
    mono = result["systems"]["mono"]
    assert mono["test"]["error_rate"] < 0.5
    (scored,) = read_transcripts(Path(mono["test"]["hypotheses"])).values()
    assert " ".join(scored) == Recognizer.load(mono["model"]).transcribe(corpus / "test" / "talk.wav")
    again = prepare(str(corpus), ["mono"], load_recipe(corpus / "recipe.yaml"), str(workspace))
    assert all(step.cached for step in again.plan())


def test_a_given_model_cuts_and_a_plan_needs_no_cut(trained, tiny_corpus, tmp_path):
    parts = clips(tiny_corpus)[:20]
    starts, setting = write_talk(tmp_path / "corpus", parts), f"adapt.model={model_of(trained)}"
    planned = prepare(str(tmp_path / "corpus"), ["tri"], load_recipe(None, [setting]), str(tmp_path / "w")).plan()
    assert {"cut/lexicon", "model/tri"} < {step.name for step in planned if not step.cached}

    run = train(tmp_path / "corpus", tmp_path / "w", setting, "adapt.iterations=1")
    pieces = sorted((each for split in run.corpus.splits.values() for each in split), key=lambda each: each.start)
    assert all(run.corpus.splits.values()) and run.corpus.speaker_dependent
    assert [word for each in pieces for word in each.words] == [word for _, _, said in parts for word in said]
    owners = np.repeat(np.arange(len(parts)), [len(said) for _, _, said in parts])
    firsts = owners[np.cumsum([0, *(len(each.words) for each in pieces[:-1])])]
    assert [each.start for each in pieces] == pytest.approx(starts[firsts] + np.diff(starts)[firsts] / 2, abs=2.5)
