"""The systems on speech attributes, through their real stages, on part of the bundled synthetic corpus."""

import re
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest
import soundfile
from rich.console import Console

from benchmarks.in_process import InProcess, error_rate, train
from flows.commands.posteriors import ROWS, measures, table
from flows.posteriors import SYSTEMS
from flows.preparation import prepare
from flows.recipe import load_recipe
from flows.results import SplitResult
from senone.acoustic import AcousticModel
from senone.alignment.aligner import Aligner
from senone.attributes.detectors import Detectors
from senone.attributes.table import ARPABET, read_table
from senone.errors import InputError
from senone.features.settings import CmvnSettings
from senone.front_end import FrontEnd
from senone.recognizer import Recognizer
from senone.streaming.listener import Listener
from senone.streaming.scores import OnlineScorer
from storage.features import read_features
from tasks.shards.features import by_speaker
from tests.flows.commands.using import RATE, clips, join
from tests.flows.commands.using import error_rate as words_wrong

QUICK = (
    "mono.iterations=8",
    "alignments=mono",
    "attributes={epochs: 8, width: 96, layers: 2}",
    "tandem={iterations: 4, realign_every: 2, inputs: combined}",
    "crf={iterations: 15, extras: [rate, stress]}",
    "search.engine=native",
)


@pytest.fixture(scope="module")
def workspace(tmp_path_factory):
    return tmp_path_factory.mktemp("posteriors")


@pytest.fixture(scope="module")
def run(tiny_corpus, workspace):
    return train(tiny_corpus, workspace, *QUICK, systems=["tandem", "crf"])


def planned(corpus, workspace, *settings, systems=("tandem",)):
    """The stages that a run would compute."""
    steps = prepare(str(corpus), systems, load_recipe(None, [*QUICK, *settings]), str(workspace)).plan()
    return [step.name for step in steps if not step.cached]


@pytest.mark.parametrize("system", ["tandem", "crf"])
def test_it_recognises_words_and_counts_the_networks_among_its_parameters(run, system):
    model = AcousticModel.load(run.stages[f"model/{system}"].path)

    assert error_rate(run, system, "dev") < 0.75  # New voices, after two minutes of speech.
    networks = run.stages["train/attributes"].summary["parameters"]
    assert run.stages[f"train/{system}"].summary["parameters"] == model.scorer.num_parameters + networks


def test_the_finished_front_end_gives_the_frames_that_were_trained_on(run):
    raw, stored = (read_features(run.stages[name].parts[0]) for name in ("fbank/train", "posteriors/log"))
    front_end = FrontEnd.load(run.stages["model/tandem"].path)

    frames = front_end(by_speaker(raw)[0])[0]

    components = FrontEnd.load(run.stages["inputs/tandem"].path)(stored.frames[:1])[0]
    assert frames.shape[1] == 2 * 39
    np.testing.assert_allclose(frames[:, :39], components, atol=1e-3)


@pytest.mark.parametrize("system", ["tandem", "crf"])
def test_a_stream_gets_the_scores_of_the_whole_utterance(run, system):
    model = AcousticModel.load(run.stages[f"model/{system}"].path)
    fixed = model.front_end.settings.model_copy(update={"cmvn": CmvnSettings(scope="global")})
    model = replace(model, front_end=replace(model.front_end, settings=fixed))
    raw, online = max(read_features(run.stages["fbank/dev"].parts[0]).frames, key=len), OnlineScorer(model)

    pieces = [online.scores(raw[: first + 40 + online.after], first, first + 40) for first in range(0, len(raw), 40)]

    np.testing.assert_allclose(np.vstack(pieces), model.scorer.scores(model.front_end([raw])[0]), atol=0.05, rtol=1e-3)


@pytest.mark.parametrize("system", ["tandem", "crf"])
def test_a_long_recording_is_transcribed_streamed_and_aligned(run, tiny_corpus, system, tmp_path):
    folder, parts = run.stages[f"model/{system}"].path, clips(tiny_corpus)[:24]
    (samples, starts), said = join(parts, pause=0.8), tuple(word for _, _, words in parts for word in words)
    soundfile.write(path := tmp_path / "long.wav", samples, RATE)
    recognizer, whole = Recognizer.load(folder), replace(run.corpus.splits["train"][0], audio=path, words=said)

    streamed = [word.text for heard in Listener(recognizer).listen([samples]) for word in heard.words]
    ((_, aligned),) = Aligner.load(folder, said).align_all([whole])

    assert words_wrong(parts, recognizer.transcribe(path).split()) < 0.4
    assert words_wrong(parts, streamed) < 0.4
    middles = {index: (word.start + word.end) / 2 for index, word in zip(aligned.indices, aligned.words, strict=True)}
    owners = np.repeat(np.arange(len(parts)), [len(words) for _, _, words in parts])
    placed = [starts[owner] < middles.get(index, -1) < starts[owner + 1] for index, owner in enumerate(owners)]
    assert aligned.long and np.mean(placed) > 0.85


def test_transcribing_needs_no_torch(run, tiny_corpus):
    script = (
        "import sys; from senone.recognizer import Recognizer\n"
        "for model in sys.argv[2:]: print(Recognizer.load(model).transcribe(sys.argv[1]))\n"
        "assert 'torch' not in sys.modules"
    )
    arguments = [run.corpus.splits["train"][0].audio, run.stages["model/tandem"].path, run.stages["model/crf"].path]

    lines = subprocess.check_output([sys.executable, "-c", script, *arguments], text=True).splitlines()

    assert [bool(set(line.split()) & set(run.corpus.splits["train"][0].words)) for line in lines] == [True, True]


def test_training_never_runs_the_networks_and_ignores_the_order_of_shards(run, tiny_corpus, workspace, monkeypatch):
    class Backwards(InProcess):
        def stage(self, name, action, **inputs):
            if name in ("train/tandem", "train/crf"):
                again[name] = super().stage(f"{name}-again", action, **inputs)
            return super().stage(name, action, **inputs)

        def total(self, function, shards, *arguments):
            return super().total(function, shards[::-1], *arguments)

    again, seen, call = {}, [], Detectors.__call__
    monkeypatch.setattr(Detectors, "__call__", lambda self, frames: seen.append(len(frames)) or call(self, frames))
    prepared = prepare(str(tiny_corpus), ["tandem", "crf"], load_recipe(None, QUICK), str(workspace))

    prepared.wire(Backwards(prepared.workspace))

    assert [each.digest == run.stages[name].digest for name, each in again.items()] == [True, True]
    assert max(seen, default=0) <= 1  # One frame tells their dimension.


def test_the_key_follows_what_the_table_says(run, tiny_corpus, workspace, tmp_path):
    text, own = ARPABET.read_text(), tmp_path / "own.csv"
    own.write_text(text.replace("\t", ";"), encoding="utf-8-sig", newline="\r\n")
    assert "train/attributes" not in planned(tiny_corpus, workspace, f"attributes.table={own}")

    own.write_text(text.replace("affricate", "stop"))
    assert "train/attributes" in planned(tiny_corpus, workspace, f"attributes.table={own}")


def test_another_alphabet_takes_its_own_table_and_the_phones_that_it_lacks_are_named(own_corpus, workspace, run):
    lexicon, table, rows = own_corpus / "lexicon.txt", own_corpus / "table.csv", read_table(ARPABET).rows
    phones = sorted(set(rows) & set(lexicon.read_text().split()))
    letters = {phone: chr(ord("ა") + index) for index, phone in enumerate(phones)}
    lexicon.write_text(re.sub(r"(?<= )[A-Z]+", lambda found: letters[found[0]], lexicon.read_text()), encoding="utf-8")
    lines = [f"{letter},{rows[phone][1]},{rows[phone][3]}\n" for phone, letter in letters.items() if phone != "EH"]
    table.write_text("phone,voice,where\n" + "".join(lines), encoding="utf-8")
    settings = f"attributes.table={table}", "crf.extras=[pitch]", "crf.max_hours=0.03"

    other = train(own_corpus, workspace, *QUICK, *settings, systems=["crf"])

    summary, parts = other.stages["train/attributes"].summary, clips(own_corpus)[:12]
    (warning,) = summary["warnings"]
    assert "the table lacks them" in warning and set(warning) & set(letters.values()) == {letters["EH"]}
    assert set(summary["accuracies"]) == {"phone", "voice", "where"}
    assert other.stages["train/crf"].summary["frames"] < run.stages["train/crf"].summary["frames"]
    recognizer = Recognizer.load(other.stages["model/crf"].path)
    assert words_wrong(parts, " ".join(recognizer.transcribe(path) for path, _, _ in parts).split()) < 0.4
    with pytest.raises(InputError, match="cannot stream"):
        Listener(recognizer)


def test_tandem_adapts_to_speakers_and_is_refined(run, tiny_corpus, workspace):
    settings = "tandem.adaptation=fmllr", "tandem.transform=lda", "tandem.splice=1"

    other = train(tiny_corpus, workspace, *QUICK, *settings, systems=["tandem+bmmi"])

    assert error_rate(other, "tandem+bmmi", "dev") < 0.75


def test_the_comparison_trains_the_networks_once(run, tiny_corpus, workspace):
    stages = planned(tiny_corpus, workspace, systems=list(ROWS))

    assert {name for name in stages if name.startswith("train")} == {f"train/{name}" for name in ROWS}
    assert [name for name in stages if name.startswith("posteriors")] == ["posteriors/log-extras"]
    assert {*ROWS, "tandem", "crf"} == set(SYSTEMS)


@pytest.mark.parametrize(
    ("setting", "message"),
    [("mono.states=1", "two frames or more"), ("crf.extras=[tone]", "no extra"), ("attributes.table=x", "cannot be")],
)
def test_a_bad_choice_is_refused_before_any_work(tiny_corpus, tmp_path, setting, message):
    with pytest.raises(InputError, match=message):
        planned(tiny_corpus, tmp_path, setting, systems=["crf"])


def test_the_table_gives_accuracy_and_precision():
    result = SplitResult.model_construct(words=100, substitutions=10, deletions=15, insertions=5, error_rate=0.3)
    console = Console(record=True, width=100)

    console.print(table(dict.fromkeys(ROWS, (result, result))))

    assert measures(result) == pytest.approx({"accuracy": 0.7, "precision": 75 / 90})
    assert "Top 39 Tandem 70.0% 70.0% 83.3% 5 15" in " ".join(console.export_text().split())
