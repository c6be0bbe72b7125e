"""`senone train --from MODEL`, on synthetic speech through a changed channel."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest
import soundfile
import soxr

from benchmarks.in_process import error_rate, train
from flows.preparation import prepare
from flows.recipe import DEFAULT_SYSTEMS, load_recipe
from senone.acoustic import AcousticModel
from senone.errors import InputError
from senone.model import TRAINING_AUDIO_FILE
from senone.recognizer import Recognizer
from senone.scoring.transcripts import read_transcripts
from tests.flows.commands.using import RATE, clips, model_of, read_tsv


@pytest.fixture(scope="module")
def telephone(tiny_corpus, tmp_path_factory):
    """Other recordings of the same kind at 6 kHz, with no lexicon and no language model."""
    folder = tmp_path_factory.mktemp("telephone")
    for split, count in {"train": 40, "dev": 7, "test": 7}.items():
        lines = ["audio\tspeaker\ttext"]
        for row, (path, samples, _) in zip(
            read_tsv(tiny_corpus / f"{split}.tsv")[:count], clips(tiny_corpus, split), strict=False
        ):
            soundfile.write(folder / f"{path.stem}.wav", soxr.resample(samples, RATE, 6000), 6000)
            lines.append(f"{path.stem}.wav\t{row['speaker']}\t{row['text']}")
        (folder / f"{split}.tsv").write_text("\n".join(lines))
    return folder


def plan(corpus, model, workspace, *settings, systems=DEFAULT_SYSTEMS):
    recipe = load_recipe(None, [f"adapt.model={model}", *settings])
    return {step.name: step for step in prepare(str(corpus), systems, recipe, str(workspace)).plan()}


def test_a_gmm_learns_the_new_channel_and_its_key_is_the_models_content(senone, trained, telephone, tmp_path):
    old, engine = model_of(trained), "search.engine=native"
    result = senone.json(
        "train", telephone, "--from", old, "--workspace", tmp_path / "w", "--workers", 1, "--set", engine
    )
    assert list(result["systems"]) == ["tri", "original"] and result["corpus"]["sample_rate"] == RATE
    after, before = result["systems"].values()
    assert after["test"]["error_rate"] < before["test"]["error_rate"] - 0.1

    new = Path(after["model"])
    for name in ("phones.json", "tree.safetensors", "front_end.safetensors", "graph.safetensors", "lexicon.txt"):
        assert (new / name).read_bytes() == (old / name).read_bytes()
    heard = [set(json.loads((each / TRAINING_AUDIO_FILE).read_bytes())["digests"]) for each in (old, new)]
    assert heard[0] < heard[1] and len(heard[1] - heard[0]) == 40
    scored = read_transcripts(Path(after["dev"]["hypotheses"]))
    texts = Recognizer.load(new).transcribe_speaker([telephone / f"{id_}.wav" for id_ in scored])
    assert texts == [" ".join(words) for words in scored.values()]

    moved = shutil.copytree(old, tmp_path / "moved")
    assert all(step.cached for step in plan(telephone, moved, tmp_path / "w", engine).values())
    assert not plan(telephone, new, tmp_path / "w", engine)["train/tri"].cached


def test_a_network_is_tuned_and_keeps_its_hmms(trained, telephone, tmp_path):
    run = train(telephone, tmp_path, f"adapt={{model: {model_of(trained, 'dnn')}, epochs: 3, learning_rate_share: 1}}")
    assert error_rate(run, "dnn", "dev") < error_rate(run, "original", "dev")
    old, new = (AcousticModel.load(each) for each in (model_of(trained, "dnn"), run.stages["model/dnn"].path))
    np.testing.assert_array_equal(old.hmm.transitions, new.hmm.transitions)
    np.testing.assert_array_equal(old.scorer.log_priors, new.scorer.log_priors)


def test_the_language_is_the_models_unless_the_corpus_has_its_own(trained, telephone, tmp_path):
    corpus = shutil.copytree(telephone, tmp_path / "corpus")
    assert "lm" not in plan(corpus, model_of(trained), tmp_path / "w")
    lines = (corpus / "train.tsv").read_text().splitlines()
    (corpus / "train.tsv").write_text("\n".join([lines[0], *(f"{line} an aardvark hums" for line in lines[1:])]))
    assert "lm" in plan(corpus, model_of(trained), tmp_path / "w")
    assert "lm" not in plan(corpus, model_of(trained), tmp_path / "w", "adapt.language=model")


def test_what_does_not_fit_the_model_is_named_before_any_work(trained, telephone, tmp_path):
    corpus, model, workspace = shutil.copytree(telephone, tmp_path / "corpus"), model_of(trained), tmp_path / "w"
    with pytest.raises(InputError, match=r"is a tri model\. Leave out --systems"):
        plan(corpus, model, workspace, systems=["tdnn"])
    with pytest.raises(InputError, match="takes 16000 Hz"):
        plan(corpus, model, workspace, "corpus.sample_rate=8000")
    with pytest.raises(InputError, match="is not a model"):
        plan(corpus, corpus, workspace)
    (corpus / "lexicon.txt").write_text("BEE B IY\nLOCH L AA X\n")
    with pytest.raises(InputError, match=r"lexicon\.txt:2: LOCH has the phone X, which the model lacks"):
        plan(corpus, model, workspace)
    assert not workspace.exists()
