"""The SGMM through the real stages, in this process, on a little synthetic speech."""

import shutil

import numpy as np
import pytest

from benchmarks.in_process import InProcess, error_rate
from flows.acoustics import wire_acoustics
from flows.preparation import prepare
from flows.recipe import load_recipe
from flows.wiring import Wiring
from senone.acoustic import AcousticModel
from senone.alignment.aligner import Aligner
from senone.errors import InputError
from senone.features.recordings import read_recording
from senone.recognizer import Recognizer
from senone.search.aligner import best_paths
from senone.search.native import BeamSearch
from senone.streaming.scores import OnlineScorer
from tasks.planner import Planner
from tasks.shards.memory import forget_all
from tests.flows.commands.using import clips
from tests.flows.commands.using import error_rate as words_wrong
from tests.flows.unreliable import Unreliable


@pytest.fixture(scope="module")
def prepared(tiny_corpus, tmp_path_factory):
    workspace = str(tmp_path_factory.mktemp("workspace"))

    def with_settings(*settings, system="sgmm"):
        recipe = load_recipe(tiny_corpus / "recipe.yaml", ["sgmm.iterations=8", *settings])
        return prepare(str(tiny_corpus), [system], recipe, workspace)

    return with_settings


@pytest.fixture(scope="module")
def done(prepared):
    run = prepared()
    return run.wire(InProcess(run.workspace))


@pytest.fixture(scope="module")
def folder(done):
    return done.stages["model/sgmm"].path


def train(run, runner):
    return wire_acoustics(Wiring(runner, run.corpus, run.sources, run.recipe), "sgmm").model


def test_it_learns_and_recognises(done):
    summary = done.stages["train/sgmm"].summary
    assert summary["substates"] > summary["senones"] and summary["speaker_dimension"] > 0
    assert summary["likelihoods"][-1] > summary["likelihoods"][0] + 1
    assert error_rate(done, "sgmm", "test") < 0.25


def test_the_files_are_the_same_in_any_order_and_after_a_fault(prepared, done):
    run, first = prepared(), done.stages["train/sgmm"]
    for name in ("train/sgmm-background", "train/sgmm"):
        (done.stages[name].path / "_manifest.json").unlink()
    forget_all()
    with pytest.raises(ConnectionError):
        train(run, Unreliable(run.workspace, passes=14))
    again = train(run, Unreliable(run.workspace, passes=7))  # Too few to start afresh.
    assert (again.digest, again.summary) == (first.digest, first.summary)


def test_a_single_file_is_transcribed_and_aligned_however_short(done, folder, tiny_corpus):
    utterance, recognizer = done.corpus.splits["train"][0], Recognizer.load(folder)
    parts = clips(tiny_corpus)[:12]
    assert words_wrong(parts, " ".join(recognizer.transcribe(path) for path, _, _ in parts).split()) < 0.3
    for count in (0, 500, 3000):
        assert recognizer.recognize(np.zeros(count, "f4"), 16000).seconds == pytest.approx(count / 16000, abs=0.01)
    ((_, aligned),) = Aligner.load(folder, utterance.words).align_all([utterance])
    assert tuple(word.text for word in aligned.words) == utterance.words


def test_a_stream_moves_from_the_guide_to_the_sgmm_once_it_has_heard_the_speaker(done, folder):
    recognizer = Recognizer.load(folder)
    model, raw = recognizer.model, read_recording(done.corpus.splits["test"][0].audio, recognizer.extractor).frames
    online, search = OnlineScorer(model), recognizer.card.search
    before = online.scores(raw, 0, len(raw))
    first_pass = BeamSearch(recognizer.graph, model.hmm.transitions, search.lm_weight, search.first_pass)
    (frames,) = model.front_end([raw])
    np.testing.assert_allclose(before, model.unadapted.scores(frames), atol=0.01)
    online.remember(raw, best_paths(first_pass, model.unadapted, frames, np.array([0, len(raw)]), np.zeros(1, int))[0])
    online.adapt(recognizer.graph)
    after, scale = online.scores(raw, 0, len(raw)), model.scorer.description.scale
    assert after.shape == before.shape and after.max(axis=1).mean() / scale > before.max(axis=1).mean()


def test_a_shared_part_serves_another_tree_and_front_end_and_is_known_by_its_content(prepared, folder, tmp_path):
    other = "lda.dimension=20", "mono.states=2", "sgmm.update_shared=false"
    run = prepared(*other, f"sgmm.shared={folder}")
    borrowing = run.wire(InProcess(run.workspace))
    old, new = AcousticModel.load(folder), AcousticModel.load(borrowing.stages["model/sgmm"].path)
    np.testing.assert_equal(tuple(new.scorer.subspace.shared), tuple(old.scorer.subspace.shared))
    np.testing.assert_array_equal(new.front_end.projection, old.front_end.projection)
    assert new.hmm.num_steps == 2 and error_rate(borrowing, "sgmm", "test") < 0.3

    runner, moved = InProcess(run.workspace), shutil.copytree(folder, tmp_path / "moved")
    train(prepared(*other, f"sgmm.shared={moved}"), runner)
    assert runner.computed == []
    adapted = AcousticModel.load(train(prepared(*other[:2], f"sgmm.shared={moved}"), runner).path)
    assert runner.computed == ["train/sgmm"]
    assert 0 < np.abs(adapted.scorer.subspace.shared.means - old.scorer.subspace.shared.means).mean() < 0.2


def test_what_cannot_work_is_refused_before_any_stage_runs(prepared, folder, tmp_path):
    def refusal(*settings, system="sgmm"):
        with pytest.raises(InputError) as error:
            run = prepared(*settings, system=system)
            run.wire(Planner(run.workspace))
        return str(error.value)

    assert "sgmm.shared" in refusal(f"sgmm.shared={tmp_path}")
    message = refusal(f"sgmm.shared={folder}", "features.cepstra=12", "corpus.sample_rate=8000")
    assert "--set features.cepstra=13 --set corpus.sample_rate=16000" in message
    copy = shutil.copytree(folder, tmp_path / "copy")
    (copy / "sgmm_shared.safetensors").write_bytes(b"")
    assert "damaged" in refusal(f"sgmm.shared={copy}")
    (copy / "sgmm.json").unlink()
    assert "only an sgmm model has a shared part" in refusal(f"sgmm.shared={copy}")
    assert "--from adapts GMMs and hybrid networks" in refusal(f"adapt.model={folder}")
    for system in ("sgmm+bmmi", "sgmm+smbr", "crf+bmmi", "crf-phones+smbr"):
        assert f"There is no {system}" in refusal(system=system)


def test_a_tandem_system_can_be_refined(prepared):
    assert "train/tandem-phones+bmmi" in [step.name for step in prepared(system="tandem-phones+bmmi").plan()]
