"""Runs that are killed, interrupted or disturbed."""

import os
import random
import signal

import psutil
import pytest

from benchmarks import faults


def is_alive(process):
    try:
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


def family_of(process):
    """The process and its descendants, all of which must listen on loopback only."""
    family = [parent := psutil.Process(process.pid), *parent.children(recursive=True)]
    addresses = {each.laddr.ip for one in family for each in one.net_connections() if each.status == "LISTEN"}
    assert addresses == {"127.0.0.1"}
    return family


def test_a_killed_run_is_marked_and_resumes_at_its_iteration(senone, server, tiny_corpus, own_workspace, wait_for):
    options = "--workspace", own_workspace, "--systems", "mono", "--workers", 1, "--set", "mono.iterations=100"
    with senone.start("train", tiny_corpus, "--recipe", tiny_corpus / "recipe.yaml", *options) as run:
        wait_for(lambda: any(own_workspace.glob("artifacts/train/mono/*/_scratch/checkpoint.json")))
        family = family_of(run)
        run.kill()
    record = senone.json("runs", "--workspace", own_workspace)["runs"][0]
    assert record["state"] == "crashed"
    assert server.ended(record["id"])["name"] == "Crashed"
    wait_for(lambda: not any(map(is_alive, family)))

    result = senone.json("retry", "--workspace", own_workspace)
    assert (result["run_id"], server.state(record["id"])) == (record["id"], "Completed")
    cached = {stage["name"]: stage["cached"] for stage in result["stages"]}
    assert (cached["features/train"], cached["train/mono"]) == (True, False)
    assert any(log["message"].startswith("Resuming after iteration") for log in server.logs(record["id"]))


def test_ctrl_c_leaves_nothing_and_the_run_appears_in_the_ui_later(
    senone, tiny_corpus, own_workspace, tmp_path, wait_for
):
    alone = type(senone)(senone.environment | {"PREFECT_HOME": str(tmp_path / "prefect")}, senone.folder)
    options = "--workspace", own_workspace, "--systems", "mono", "--workers", 1, "--set", "mono.iterations=100000"
    default_interrupt = {"preexec_fn": lambda: signal.signal(signal.SIGINT, signal.SIG_DFL)}
    with alone.start("train", tiny_corpus, *options, **default_interrupt) as run:
        wait_for(lambda: any(own_workspace.glob("artifacts/train/mono/*/_scratch/checkpoint.json")))
        family = family_of(run)
        os.killpg(run.pid, signal.SIGINT)
        errors = run.communicate()[1]
    assert run.returncode == 130
    assert "Traceback" not in errors
    wait_for(lambda: not any(map(is_alive, family)))
    record = alone.json("runs", "--workspace", own_workspace)["runs"][0]
    assert record["state"] == "interrupted"

    with alone.up("--corpus", tiny_corpus, "--cron", "0 3 29 2 *") as server:
        assert server.state(record["id"]) == "Crashed"
        states = {each["name"]: each["state"]["name"] for each in server.of_run("task_runs", record["id"])}
        assert (states["features/train"], states["train/mono"]) == ("Cached", "Cancelled")
        nightly, inbox = (
            server.get(f"/deployments/name/{name}") for name in ("retrain/nightly", "transcribe/new-audio")
        )
        assert nightly["parameters"]["corpus"] == str(tiny_corpus)
        assert [each["active"] for each in (*nightly["schedules"], *inbox["schedules"])] == [True, False]
        assert "already up" in alone("up", "--port", 0, check=False).stderr
        family = family_of(server.process)
    assert server.process.returncode == 0
    assert not any(map(is_alive, family))


@pytest.mark.parametrize(
    ("fault", "seed"), [(faults.kill_worker, 1), (faults.truncate_artifact, 2), (faults.second_run, 3)]
)
def test_a_fault_changes_no_hypothesis(fault, seed, senone, trained, tiny_corpus, tmp_path):
    case = faults.Case(tiny_corpus, tmp_path, "tri", senone.environment, random.Random(seed))
    assert faults.try_fault(case, fault, faults.hypotheses_of(trained), stages=16)[1] is None
