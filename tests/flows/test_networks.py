"""Every kind of network at a tiny size, through the command line, and what users then do with one."""

import shutil
from pathlib import Path

import numpy as np
import pytest

from benchmarks.in_process import train
from senone.alignment.aligner import Aligner
from senone.corpus.records import Utterance
from senone.recognizer import Recognizer
from senone.scoring.transcripts import read_transcripts
from senone.streaming.listener import Listener
from tests.flows.commands.using import RATE, clips, error_rate, join, model_of, read_tsv

SIZES = "{width: 64, epochs: 8, batch_targets: 256}"
RECIPE = {
    "alignments": "tri",
    **dict.fromkeys(("cnn", "lstm", "blstm", "chain", "best"), SIZES),
    "cnn.realignments": 1,
    "cnn.epochs": 4,
    "cnn.objective": "cross_entropy",
    "lstm.layers": 1,
    "blstm.layers": 1,
    "blstm.ivectors": "online",
    "chain.strides": [1, 1],
    "chain.fmllr": False,
    "best.strides": [1, 2],
    "best.speeds": [0.9, 1.1],
    "best.epochs": 4,
    "best.partners": "[tri]",
}


@pytest.fixture(scope="module")
def networks(senone, trained, tiny_corpus):
    options = [f"--set={key}={value}" for key, value in RECIPE.items()]
    workspace = shutil.copytree(tiny_corpus.with_name("workspace"), tiny_corpus.with_name("networks"))
    return senone.train(tiny_corpus, workspace, *options, systems="tri,cnn,lstm,blstm,chain,deep,best")


def test_each_network_learns_and_they_share_a_graph(networks):
    rates = {name: system["dev"]["error_rate"] for name, system in networks["systems"].items()}
    assert max(rates.values()) < 0.75, rates
    stages = {stage["name"] for stage in networks["stages"]}
    assert {name for name in stages if name.startswith("graph")} == {"graph/tri", "graph/low_rate"}
    assert {"train/cnn-1", "align/cnn-1", "fbank/train-0.9", "fbank/train-1.1"} <= stages


@pytest.mark.parametrize("system", ["blstm", "chain", "best"])
def test_the_model_folder_gives_the_scored_words(networks, tiny_corpus, system):
    dev = read_tsv(tiny_corpus / "dev.tsv")
    own = [row for row in dev if row["speaker"] == dev[0]["speaker"]]
    texts = Recognizer.load(model_of(networks, system)).transcribe_speaker([tiny_corpus / row["audio"] for row in own])
    scored = read_transcripts(Path(networks["systems"][system]["dev"]["hypotheses"]))
    assert texts == [" ".join(scored[row["id"]]) for row in own]


@pytest.mark.parametrize("system", ["chain", "deep"])
def test_times_at_a_third_of_the_frame_rate_are_those_of_the_gmm(networks, tiny_corpus, system):
    parts = clips(tiny_corpus)[:6]
    utterances = [Utterance(id=path.stem, audio=path, speaker="one", words=tuple(words)) for path, _, words in parts]

    def aligned(name):
        aligner = Aligner.load(model_of(networks, name), {word for each in utterances for word in each.words})
        return [result.words for _, result in aligner.align_all(utterances)]

    expected, ours = aligned("tri"), aligned(system)
    heard = [
        each.words for each in Recognizer.load(model_of(networks, system)).recognize_speaker([p[0] for p in parts])
    ]
    for results in (ours, heard):
        pairs = [(a, b) for pair in zip(results, expected, strict=True) for a, b in zip(*pair, strict=False)]
        misses = [abs(a.end - b.end) for a, b in pairs if a.text == b.text]
        assert len(misses) > len(pairs) / 2
        assert np.median(misses) < 0.05


def test_a_network_with_fmllr_adapts_to_new_speech(networks, tiny_corpus, tmp_path):
    settings = f"adapt={{model: {model_of(networks, 'deep')}, epochs: 2}}", "best.speeds=[1]", "best.batch_targets=256"
    stages = train(tiny_corpus, tmp_path, *settings).stages
    assert stages["score/original/dev"].summary["error_rate"] == networks["systems"]["deep"]["dev"]["error_rate"]
    assert stages["score/deep/dev"].summary["error_rate"] < 0.75
    assert Recognizer.load(stages["model/deep"].path).model.normaliser


def test_the_report_of_a_combination_has_its_size_and_a_portrait(networks):
    page = Path(networks["report"]).read_text()
    assert "Alignment" in page
    sizes = [Recognizer.load(model_of(networks, name)).model.scorer.num_parameters for name in ("deep", "tri")]
    assert networks["systems"]["best"]["parameters"] == sum(sizes)
    assert f">{sum(sizes) / 1000:.0f}k<" in page


@pytest.mark.parametrize("system", ["lstm", "deep"])
def test_they_stream(networks, tiny_corpus, system):
    recognizer, parts = Recognizer.load(model_of(networks, system)), clips(tiny_corpus)[:4]
    samples, starts = join(parts, pause=2)
    finals = [each for each in Listener(recognizer).listen([np.pad(samples, (RATE, 0))]) if each.final and each.words]
    assert len(finals) == len(parts)
    for final, start, end in zip(finals, starts + 1, starts[1:] + 1, strict=False):
        assert start <= final.words[0].start < final.words[-1].end < final.time < end
    offline = " ".join(recognizer.transcribe_speaker([path for path, _, _ in parts])).split()
    assert error_rate(parts, " ".join(each.text for each in finals).split()) <= error_rate(parts, offline) + 0.15
