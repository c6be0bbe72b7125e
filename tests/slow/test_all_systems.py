"""All fifteen systems on the bundled synthetic corpus, in one command."""

from pathlib import Path

import pytest

from flows.commands.train import DEMO_CORPUS
from flows.systems import ALL
from senone.scoring.transcripts import read_transcripts
from tests.flows.commands.using import read_tsv


@pytest.fixture(scope="module")
def result(senone, home):
    options = "--recipe", "tiny", "--workspace", home / "all", "--workers", 1  # Such small networks want one thread.
    return senone.json("train", DEMO_CORPUS, "--systems", "all", *options)


def test_each_learns_and_has_its_row(result):
    assert tuple(result["systems"]) == ALL
    for name, system in result["systems"].items():
        test = system["test"]
        assert test["interval"][0] <= test["error_rate"] <= test["interval"][1], name
        assert test["error_rate"] < 0.6, name
        assert min(system["parameters"], system["training_seconds"], system["real_time_factor"]) > 0, name


def test_they_share_their_stages(result):
    stages = [stage["name"] for stage in result["stages"]]
    assert len(stages) == len(set(stages))
    assert {f"graph/{name}" for name in ("dnn", "tdnn", "cnn", "lstm", "blstm", "chain")}.isdisjoint(stages)
    assert [name for name in stages if name.startswith("train/attributes")] == ["train/attributes"]


@pytest.mark.parametrize("name", ALL)
def test_the_command_line_transcribes_what_was_scored(senone, result, name):
    rows, system = read_tsv(DEMO_CORPUS / "dev.tsv"), result["systems"][name]
    own = [row for row in rows if row["speaker"] == rows[0]["speaker"]]
    heard = senone("transcribe", system["model"], *(DEMO_CORPUS / row["audio"] for row in own), "--speaker", "one")
    scored = read_transcripts(Path(system["dev"]["hypotheses"]))
    assert [line.split()[1:] for line in heard.stdout.splitlines()] == [list(scored[row["id"]]) for row in own]
