"""The stage `ivectors` on the bundled synthetic corpus, and the front ends made from it."""

import json
import logging
import operator
import subprocess
import sys
from dataclasses import replace
from functools import reduce
from itertools import pairwise
from types import SimpleNamespace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from benchmarks.faults import DEMO_CORPUS
from benchmarks.speaker_separation import equal_error_rate, separation
from senone.acoustic import AcousticModel
from senone.corpus.audio import read_audio
from senone.corpus.load import load_corpus
from senone.corpus.settings import CorpusSettings
from senone.errors import InputError
from senone.features.cmvn import cmvn_sums, fit_cmvn
from senone.features.settings import CmvnSettings, FilterBankSettings
from senone.features.spectral import FeatureExtractor
from senone.front_end import FrontEnd, FrontEndSettings
from senone.gmm.mixtures import Mixtures
from senone.ivector.extractor import PERIOD, Extractor
from senone.ivector.pseudo_speakers import pseudo_speakers
from senone.ivector.settings import IvectorSettings
from senone.streaming.scores import OnlineScorer
from storage.features import FeatureShard, write_features
from storage.workspace import Identity, Workspace, part_name
from tasks.ivectors import add_ivectors, train_ivectors
from tasks.job import Job
from tasks.shards.memory import forget_all
from tasks.shards.speech import Shard, kept_speech

FBANK = FilterBankSettings()
COLUMNS = FBANK.dimension


def stage(workspace, name, action, order=list, **inputs):
    """Run a stage in this process. `order` is the one in which it visits and adds its shards."""

    def total(function, shards, *arguments):
        return reduce(operator.add, (function(shard, *arguments) for shard in order(shards)))

    identity, cluster = Identity(stage=name, code="", inputs={}), SimpleNamespace(total=total)
    job = Job(identity, workspace.begin(identity), False, workspace, cluster, logging.getLogger(), lambda *_: None)
    return workspace.commit(identity, action(job, **inputs), 0)


def write_speakers(job, speakers):
    for index in range(min(len(speakers), 3)):
        rows = [(str(number), raw) for number, speaker in enumerate(speakers[index::3]) for raw in speaker]
        names, frames = map(list, zip(*rows, strict=True))
        write_features(job.folder / part_name(index), FeatureShard(names, names, names, frames))
    return {"frames": sum(len(raw) for speaker in speakers for raw in speaker)}


@pytest.fixture(scope="module")
def speakers():
    """Each split's speakers, as lists of raw utterances."""
    corpus, splits = load_corpus(DEMO_CORPUS, CorpusSettings()), {}
    extract = FeatureExtractor(FBANK, corpus.sample_rate)
    for split in ("train", "dev"):
        voices = {}
        for utterance in corpus.splits[split]:
            voices.setdefault(utterance.speaker, []).append(extract(read_audio(utterance, corpus.sample_rate)))
        splits[split] = list(voices.values())
    return splits


@pytest.fixture(scope="module")
def workspace(tmp_path_factory):
    return Workspace(tmp_path_factory.mktemp("ivectors"))


@pytest.fixture(scope="module")
def features(workspace, speakers):
    return stage(workspace, "fbank/train", write_speakers, speakers=speakers["train"])


@pytest.fixture(scope="module")
def fitted(workspace, features):
    return stage(workspace, "ivectors", train_ivectors, features=features, settings=IvectorSettings())


@pytest.fixture(scope="module")
def extractor(fitted):
    return Extractor.load(fitted.path)


@pytest.fixture(scope="module")
def front_ends(workspace, speakers, fitted):
    """By their setting `ivectors`. The mean is global, so that only the i-vectors depend on other frames."""
    described = FrontEndSettings(sample_rate=16000, features=FBANK, cmvn=CmvnSettings(scope="global"))
    plain = FrontEnd(described, fit_cmvn(cmvn_sums(speakers["train"], COLUMNS)), np.eye(COLUMNS, dtype="f4"))
    stages = {"none": stage(workspace, "cmvn/fbank", lambda job: plain.save(job.folder) or {})}
    for estimate in ("speaker", "online"):
        inputs = {"normaliser": stages["none"], "extractor": fitted, "estimate": estimate}
        stages[estimate] = stage(workspace, f"front_end/{estimate}", add_ivectors, **inputs)
    return {name: FrontEnd.load(artifact.path) for name, artifact in stages.items()}


def test_ivectors_tell_unseen_speakers_apart(extractor, speakers):
    assert separation(extractor, speakers["dev"]).identified == 1
    assert separation(extractor, speakers["dev"], singly=True).equal_error_rate < 0.15


def test_the_equal_error_rate_of_two_gaussians():
    same, different = np.random.default_rng(0).normal([[2], [0]], 1, (2, 20_000))
    assert equal_error_rate(same, different) == pytest.approx(0.1587, abs=0.005)
    assert equal_error_rate(same + 100, different) == 0


def test_each_pass_raises_the_likelihood(fitted):
    assert (np.diff(fitted.summary["likelihoods"]) > 0).all()


def test_the_files_do_not_depend_on_the_order_of_the_shards(workspace, features, fitted):
    forget_all()
    again = stage(workspace, "again", train_ivectors, reversed, features=features, settings=IvectorSettings())
    assert again.digest == fitted.digest


def test_a_large_corpus_is_sampled(workspace, features, fitted):
    small = IvectorSettings(max_hours=0.05, gaussians=5, dimension=3, iterations=1)
    summary = stage(workspace, "sampled", train_ivectors, features=features, settings=small).summary
    assert (summary["gaussians"], summary["dimension"]) == (5, 3)
    assert 0 < summary["pseudo_speakers"] < fitted.summary["pseudo_speakers"] / 2


def test_one_word_is_enough_to_train_on_and_nothing_is_refused(tmp_path, speakers):
    def train(name, length):
        raw = speakers["train"][0][0]
        few = stage(Workspace(tmp_path), f"fbank/{name}", write_speakers, speakers=[[raw[:length]], [raw[:0]]])
        return stage(Workspace(tmp_path), name, train_ivectors, features=few, settings=IvectorSettings())

    assert np.isfinite(Extractor.load(train("word", 40).path).of_speaker(speakers["dev"][0])).all()
    with pytest.raises(InputError, match="no training speech"):
        train("nothing", 0)


@pytest.mark.parametrize("estimate", ["speaker", "online"])
def test_training_frames_end_in_ivectors_of_about_unit_variance(front_ends, features, estimate):
    shard, front_end = Shard(0, features.parts[0], features.path, features.digest), front_ends[estimate]
    plain, frames = (kept_speech(shard, each).frames for each in (front_ends["none"], front_end))
    assert frames.dtype == np.float32 and frames.shape[1] == front_end.dimension > COLUMNS
    np.testing.assert_array_equal(frames[:, :COLUMNS], plain)
    assert 0.5 < np.square(frames[:, COLUMNS:]).mean() < 1.5


def test_a_training_speaker_has_many_ivectors_and_any_other_has_one(front_ends, speakers):
    front_end, utterances = front_ends["speaker"], speakers["train"][0] * 4
    assert len(np.unique(np.concatenate(front_end(utterances))[:, COLUMNS:], axis=0)) == 1
    assert len(np.unique(np.concatenate(front_end.for_training(utterances))[:, COLUMNS:], axis=0)) > 3


@settings(derandomize=True, deadline=None, max_examples=50)
@given(st.lists(st.integers(0, 500), max_size=30), st.integers(1, 1000))
def test_pseudo_speakers_hold_each_utterance_once(lengths, longest):
    groups = pseudo_speakers(lengths, longest)
    assert sorted(index for group in groups for index in group) == list(range(len(lengths)))
    assert all(sum(lengths[index] for index in group[:-1]) < longest for group in groups)


@settings(derandomize=True, deadline=None, max_examples=15)
@given(st.lists(st.integers(0, 1800), max_size=4))
def test_online_ivectors_are_causal_and_the_same_in_pieces(front_ends, speakers, cuts):
    front_end, raw = front_ends["online"], np.concatenate(speakers["dev"][0] * 2)[:1800]
    (whole,) = front_end([raw])
    assert not whole[:PERIOD, COLUMNS:].any() and whole[PERIOD:, COLUMNS:].all()
    np.testing.assert_allclose(np.concatenate(front_end(np.split(raw, sorted(cuts)))), whole, atol=1e-3)
    for start, end in pairwise([0, *sorted(cuts)]):
        np.testing.assert_allclose(front_end([raw[start:end]], heard=[raw[:start]])[0], whole[start:end], atol=1e-3)


def test_online_estimates_converge_to_the_speakers(extractor, speakers):
    for utterances in speakers["dev"]:
        goal = extractor.of_speaker(utterances * 16)
        ends = [rows[-1] for rows in extractor.of_frames(utterances * 16, online=True)]
        first, middle, last = np.linalg.norm(np.array(ends)[[0, len(utterances), -1]] - goal, axis=1)
        assert first > middle > last
        assert last < 0.1 * np.linalg.norm(goal)


def test_little_speech_shrinks_toward_zero(extractor, speakers):
    def size(frames):
        return np.mean([np.linalg.norm(extractor.of_speaker([np.concatenate(s)[:frames]])) for s in speakers["dev"]])

    assert 0 == size(0) < size(6) < size(1000) / 2


def test_the_gain_hardly_matters(extractor, speakers):
    utterances = speakers["dev"][0] * 4
    usual, louder = (extractor.of_speaker([raw + np.float32(gain) for raw in utterances]) for gain in (0, np.log(100)))
    assert np.linalg.norm(louder - usual) < 0.15 * np.linalg.norm(usual)


@pytest.mark.parametrize("estimate", ["speaker", "online"])
def test_a_stream_is_scored_with_the_online_estimates(front_ends, speakers, estimate):
    scorer, utterances = Mixtures.flat(1, front_ends[estimate].dimension, full=False), speakers["dev"][0][:3]
    online = OnlineScorer(AcousticModel(front_ends[estimate], None, scorer))
    for raw, frames in zip(utterances, front_ends["online"](utterances), strict=True):
        online.scores(raw[::-1][:50], 0, 50)  # A false start leaves no trace.
        pieces = [online.scores(raw[:end], start, end) for start, end in pairwise([*range(0, len(raw), 10), len(raw)])]
        np.testing.assert_allclose(np.concatenate(pieces), scorer.scores(frames), atol=0.02)
        online.remember(raw, np.zeros(len(raw), "i4"))


def test_a_front_end_without_ivectors_stores_and_loads_nothing_of_them(front_ends, tmp_path):
    front_ends["none"].save(tmp_path)
    assert sorted(path.name for path in tmp_path.iterdir()) == ["front_end.json", "front_end.safetensors"]
    assert set(json.loads((tmp_path / "front_end.json").read_bytes())) == {"sample_rate", "features", "cmvn"}
    script = (
        "import sys, pathlib; from senone.front_end import FrontEnd;"
        "FrontEnd.load(pathlib.Path(sys.argv[1])); print([name for name in sys.modules if 'ivector' in name])"
    )
    assert subprocess.check_output([sys.executable, "-c", script, tmp_path], text=True).strip() == "[]"


def test_a_worker_tells_apart_the_frames_of_two_extractors(front_ends, features, extractor):
    shard, front_end = Shard(0, features.parts[0], features.path, features.digest), front_ends["speaker"]
    doubled = front_end.with_ivectors(replace(extractor, scales=2 * extractor.scales), "speaker")
    before, after = (kept_speech(shard, each).frames[:, COLUMNS:] for each in (front_end, doubled))
    np.testing.assert_array_equal(after, 2 * before)
