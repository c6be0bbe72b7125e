"""What each release has stored must stay readable. `scripts/make_stored_examples.py` writes the examples."""

import json
import shutil
from importlib.metadata import version

import numpy as np
import pytest

from scripts.make_stored_examples import STORED
from senone import Recognizer
from senone.acoustic import AcousticModel
from senone.language.ngram import NgramModel
from senone.language.vocabulary import Vocabulary
from senone.lattice.decision import choose_words
from senone.model import NGRAM_FILE, ModelCard
from senone.scoring.transcripts import read_transcripts
from storage.alignments import read_alignment
from storage.features import read_features
from storage.lattices import read_lattices
from storage.promotion import current_model
from storage.runs import Runs
from storage.transcripts import read_words
from storage.workspace import MANIFEST, Workspace
from tests.flows.commands.using import run


@pytest.fixture(params=sorted({version("senone"), *(each.name for each in STORED.glob("*"))}))
def stored(request, tmp_path):
    """A copy, since reading a workspace may touch it."""
    return shutil.copytree(STORED / request.param, tmp_path / "stored", symlinks=True)


@pytest.mark.parametrize("model", ["workspace/current", "network"])
def test_a_model_says_the_words_that_its_own_version_scored(stored, model):
    words = json.loads((stored / "words.json").read_text())[model]
    assert all(words.values())
    recordings = [stored / f"{id_}.mp3" for id_ in words]
    assert Recognizer.load(stored / model).transcribe_speaker(recordings) == list(words.values())


def test_every_artifact_is_whole_and_can_be_read(stored):
    workspace = Workspace.existing(stored / "workspace")
    stages = {each.identity.stage: each for each in workspace.artifacts()}
    assert len(stages) == len(list(workspace.root.glob(f"artifacts/**/{MANIFEST}")))
    assert current_model(workspace).digest == stages["model/sat"].digest

    frames = [each for part in stages["features/train"].parts for each in read_features(part).frames]
    assert sum(map(len, frames)) == stages["features/train"].summary["frames"]
    assert sum(len(read_words(part)) for part in stages["lexicon"].parts) == len(frames)
    assert len(NgramModel.load(stages["lm"].path / NGRAM_FILE).words) == stages["lm"].summary["words"]
    for name in ("mono", "tri", "lda", "sat"):
        trained = stages[f"train/{name}"]
        assert sum(read_alignment(part).durations.sum() for part in trained.parts) == sum(map(len, frames))
        model = AcousticModel.load(trained.path)
        assert np.isfinite(model.view(None).scores(model.front_end(frames[:1])[0])).all()

    card, words = ModelCard.load(stages["model/sat"].path), Vocabulary.load(stages["vocabulary"].path).words
    for split in ("dev", "test"):
        assert read_transcripts(stages[f"score/sat/{split}"].path / "hypotheses.txt") == {
            id_: tuple(words[word] for word in choose_words(lattice, card.weights, card.decision))
            for part in stages[f"decode/sat/{split}"].parts
            for id_, lattice in read_lattices(part).items()
        }


def test_its_run_is_listed_and_keeps_its_artifacts(stored):
    (record,) = Runs(Workspace.existing(stored / "workspace")).all()
    assert record.state == "completed"
    where = "--workspace", stored / "workspace"
    assert f"{record.error_rates['sat']['test']:.1%}" in run("runs", *where).stdout
    assert "The settings are the same" in run("compare", record.name, record.name, *where).stdout
    assert json.loads(run("gc", "--json", *where).stdout)["removed"] == []
