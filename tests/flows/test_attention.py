"""The attention-based recogniser at a tiny size, through the real stages."""

import shutil
from pathlib import Path

import numpy as np
import pytest

from benchmarks.in_process import error_rate, train
from flows.recipe import load_recipe
from senone.attention.model import AttentionModel
from senone.errors import InputError
from senone.language.vocabulary import Vocabulary
from senone.recognizer import Recognizer
from senone.scoring.transcripts import read_transcripts
from storage.features import read_features

TINY = "mono.iterations=8", "attention={teacher: mono, width: 32, layers: 1, epochs: 12}"


@pytest.fixture(scope="module")
def run(tiny_corpus, tmp_path_factory):
    return train(tiny_corpus, tmp_path_factory.mktemp("attention"), *TINY, systems=["attention"])


def test_it_learns_and_its_folder_says_the_words_that_were_scored(run):
    assert error_rate(run, "attention", "dev") < 0.6
    recognizer = Recognizer.load(run.stages["model/attention"].path)
    scored = read_transcripts(run.stages["score/attention/dev"].path / "hypotheses.txt")
    for utterance, decoded in recognizer.decode_all(run.corpus.splits["dev"][:4]):
        assert tuple(recognizer.read(decoded).text.split()) == tuple(scored[utterance.id])
    assert recognizer.transcribe(np.zeros(10, np.float32), 16000) == ""


def test_the_picture_shows_attention_moving_forward(run):
    folder = run.stages["model/attention"].path
    raw = max(read_features(run.stages["fbank/dev"].parts[0]).frames, key=len)
    picture = AttentionModel.load(folder).picture(raw, Vocabulary.load(folder))
    np.testing.assert_allclose(picture.values.sum(axis=1), 1, atol=1e-4)
    assert sum(label.endswith("|") for _, label in picture.rows) == len(picture.title.split()) > 0
    assert np.corrcoef(picture.values.argmax(axis=1), range(len(picture.rows)))[0, 1] > 0.9


def test_other_search_settings_train_nothing(run, tiny_corpus):
    again = train(tiny_corpus, run.runner.workspace.root, *TINY, "attention.search.hypotheses=2", systems=["attention"])
    assert again.runner.computed[0] == "search/attention"
    assert AttentionModel.load(again.stages["model/attention"].path).search.hypotheses == 2


def test_weights_that_do_not_fit_are_named(run, tmp_path):
    folder = shutil.copytree(run.stages["model/attention"].path, tmp_path / "model")
    description = folder / "attention.json"
    description.write_text(description.read_text().replace('"layers":1', '"layers":2'))
    with pytest.raises(InputError, match="another network"):
        Recognizer.load(folder)


def test_the_papers_recipe_is_what_it_says():
    paper = load_recipe(Path("attention-paper")).attention
    assert (paper.cell, paper.layers, paper.width, paper.subsampling) == ("gru", 3, 256, 1)
    assert (paper.filters, paper.filter_frames, paper.guidance, paper.frame_loss) == (10, 201, 0, 0)
