"""`senone train` on the tiny corpus: what it computes, and what it does not compute again."""

import json
import os
import random
import shutil
from pathlib import Path

import soundfile

from benchmarks.faults import hypotheses_of


def computed(result):
    return {stage["name"] for stage in result["stages"] if not stage["cached"]}


def planned(senone, corpus, workspace, *arguments, systems="tri"):
    options = "--recipe", corpus / "recipe.yaml", "--workspace", workspace, "--systems", systems
    return {stage["name"]: stage for stage in senone.json("plan", corpus, *options, *arguments)["stages"]}


def test_every_utterance_is_scored(trained, tiny_corpus):
    ids = [line.split("\t")[0] for line in (tiny_corpus / "test.tsv").read_text().splitlines()[1:]]
    for system in trained["systems"].values():
        assert [line.split()[0] for line in Path(system["test"]["hypotheses"]).read_text().splitlines()] == ids
    assert trained["systems"]["tri"]["test"]["error_rate"] < 0.7
    assert Path(trained["report"]).is_file()


def test_the_ui_gets_stage_names_edges_and_worker_logs(trained, server, wait_for):
    def stages():
        found = server.of_run("task_runs", trained["run_id"])
        return sum(each["state"]["name"] == "Completed" for each in found) == len(trained["stages"]) and found

    names = {each["id"]: each["name"] for each in wait_for(stages)}
    graph = server.get(f"/flow_runs/{trained['run_id']}/graph-v2")
    parents = {names[id_]: {names[parent["id"]] for parent in node["parents"]} for id_, node in graph["nodes"]}
    assert set(parents) == {stage["name"] for stage in trained["stages"]}
    assert parents["features/train"] == set()
    assert parents["train/tri"] == {"features/train", "cmvn/features", "lexicon", "train/mono"}
    assert parents["decode/dnn/dev"] == {"fbank/dev", "train/dnn", "graph/tri"}
    messages = [log["message"] for log in server.logs(trained["run_id"])]
    assert any(message.startswith("Worker ") for message in messages)
    assert any(message.startswith("Epoch 3") for message in messages)


def test_touching_and_moving_everything_reruns_nothing(senone, server, trained, own_corpus, own_workspace, wait_for):
    for path in (*own_corpus.rglob("*"), *own_workspace.rglob("*")):
        os.utime(path)
    again = senone.train(own_corpus, own_workspace, systems="mono,tri,dnn")
    assert computed(again) == set()
    assert hypotheses_of(again) == hypotheses_of(trained)
    assert Path(again["systems"]["tri"]["model"]).is_relative_to(own_workspace)
    all_cached = ["Cached"] * len(again["stages"])
    wait_for(lambda: [each["state"]["name"] for each in server.of_run("task_runs", again["run_id"])] == all_cached)


def test_a_new_lm_is_planned_run_compared_and_cleaned_up(senone, trained, own_corpus, own_workspace):
    lm = own_corpus / "lm.arpa"
    lm.write_text(lm.read_text().replace("-1.986772\tthe\n", "-0.9\tthe\n"))
    plan = planned(senone, own_corpus, own_workspace)
    assert (plan["lm"]["action"], plan["lm"]["reasons"]) == ("run", ["lm changed"])
    assert (plan["decode/tri/dev"]["action"], plan["decode/tri/dev"]["reasons"]) == ("follows", ["after lm"])

    result = senone.train(own_corpus, own_workspace)
    kinds = {name.partition("/")[0] for name in computed(result)}
    assert kinds - {"perplexity", "examples", "report"} == {
        "lm",
        "vocabulary",
        "graph",
        "decode",
        "tune",
        "score",
        "model",
    }
    assert computed(result) <= {name for name, stage in plan.items() if not stage["cached"]}

    where = "--workspace", own_workspace
    assert [run["name"] for run in senone.json("runs", *where)["runs"]] == [result["run"], trained["run"]]
    comparison = senone.json("compare", *where)
    assert comparison["data"] == ["lm"]
    assert set(comparison["settings"]) == {"systems"}
    test = next(each for each in comparison["errors"] if each["split"] == "test")
    assert test["error_rates"] == [run["systems"]["tri"]["test"]["error_rate"] for run in (trained, result)]
    assert 0 < test["test"]["p_value"] <= 1
    assert "mono to tri" in senone("compare", f"{trained['run']}:mono", f"{trained['run']}:tri", *where).stdout

    assert senone.json("gc", "--keep", 0, "--dry-run", *where)["removed"]
    senone("gc", *where)
    assert all(stage["cached"] for stage in planned(senone, own_corpus, own_workspace).values())


def test_audio_replaced_in_place_is_extracted_alone(senone, own_corpus, own_workspace):
    path = own_corpus / "audio" / "test01-1.mp3"
    before, (samples, rate) = path.stat(), soundfile.read(path)
    soundfile.write(path, samples[::-1], rate)
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))
    result = senone.train(own_corpus, own_workspace, "--force", "graph")
    changed = {"features/test", "decode/tri/test", "score/tri/test"}
    assert changed | {"graph/tri"} <= computed(result) <= changed | {"graph/tri", "model/tri", "examples", "report"}
    key = next(stage["key"] for stage in result["stages"] if stage["name"] == "features/test")
    manifest = json.loads((own_workspace / "artifacts/features/test" / key / "_manifest.json").read_text())
    assert manifest["summary"]["extracted"] == 1


def test_hypotheses_depend_on_neither_the_workers_nor_the_test_transcripts(senone, trained, own_corpus, tmp_path):
    header, *rows = (line.split("\t") for line in (own_corpus / "test.tsv").read_text().splitlines())
    words = " ".join(row[3] for row in rows).split()
    scrambled = [[*row[:3], " ".join(random.Random(row[0]).sample(words, 5))] for row in rows]
    (own_corpus / "test.tsv").write_text("".join("\t".join(row) + "\n" for row in (header, *scrambled)))
    result = senone.train(own_corpus, tmp_path / "workspace", systems="mono,tri", workers=1)
    assert hypotheses_of(result).items() < hypotheses_of(trained).items()
    assert result["systems"]["tri"]["test"]["error_rate"] > 0.9


def test_too_many_unalignable_utterances_stop_the_run_without_retries(senone, server, own_corpus, own_workspace):
    header, *rows = (own_corpus / "train.tsv").read_text().splitlines()
    rows[::2] = [row + " six" * 21 for row in rows[::2]]  # More states than frames.
    (own_corpus / "train.tsv").write_text("\n".join([header, *rows]) + "\n")
    options = "--recipe", own_corpus / "recipe.yaml", "--workspace", own_workspace, "--systems", "tri", "--workers", 1
    run = senone("train", own_corpus, *options, check=False)
    assert run.returncode == 1
    assert "could not be aligned" in run.stderr
    assert "Traceback" not in run.stderr
    record = senone.json("runs", "--workspace", own_workspace)["runs"][0]
    assert (record["state"], server.state(record["id"])) == ("failed", "Failed")
    assert not any("Retry" in log["message"] for log in server.logs(record["id"]))


def test_networks_transcribe_from_a_moved_folder(senone, trained, tiny_corpus, own_workspace, tmp_path):
    from senone.recognizer import Recognizer

    result = senone.train(tiny_corpus, own_workspace, "--set", "dnn.targets=phones", systems="dnn,tdnn")
    assert {"train/dnn", "graph/dnn", "train/tdnn"} <= computed(result)
    audio = sorted(tiny_corpus.glob("audio/test01-*"))
    for index, system in enumerate([trained["systems"]["dnn"], *result["systems"].values()]):
        moved = shutil.copytree(system["model"], tmp_path / f"model-{index}")
        reported = [line.partition(" ")[2] for line in Path(system["test"]["hypotheses"]).read_text().splitlines()]
        assert any(reported)
        assert Recognizer.load(moved).transcribe_speaker(audio) == reported[: len(audio)]


def test_bad_input_fails_before_a_server_starts(senone, tiny_corpus, tmp_path):
    alone = {"env": senone.environment | {"PREFECT_HOME": str(tmp_path / "prefect")}, "check": False}
    missing = senone("train", tmp_path / "nowhere", "--workspace", tmp_path / "workspace", **alone)
    assert (missing.returncode, "nowhere" in missing.stderr) == (1, True)
    assert not (tmp_path / "workspace").exists()
    misspelt = senone("train", tiny_corpus, "--workspace", tmp_path / "workspace", "--force", "trian/tri", **alone)
    assert "the nearest is train/tri" in misspelt.stderr
    assert not (tmp_path / "prefect").exists()
