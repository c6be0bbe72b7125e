"""The deployments, on the real server and worker of `senone up`."""

import json
import shutil
import subprocess
import sys
from datetime import UTC, datetime, timedelta
from pathlib import Path
from types import SimpleNamespace

import httpx
import pytest
import yaml
from playwright.sync_api import expect
from websockets.exceptions import InvalidStatus
from websockets.sync.client import connect

from flows.environment import prefect_home

ROOT = Path(__file__).parent.parent.parent


@pytest.fixture(scope="module")
def night(server, tiny_corpus, tmp_path_factory, wait_for):
    """A run that a schedule started, and that failed at its last stages because a file is in their way."""
    workspace = tmp_path_factory.mktemp("night")
    (obstacle := workspace / "artifacts" / "model").parent.mkdir()
    obstacle.touch()
    recipe = yaml.safe_load((tiny_corpus / "recipe.yaml").read_text())
    parameters = {"corpus": str(tiny_corpus), "workspace": str(workspace), "systems": ["mono"], "workers": 1}
    deployment = server.get("/deployments/name/retrain/nightly")["id"]
    when = {"interval": 200, "anchor_date": (datetime.now(UTC) + timedelta(seconds=8)).isoformat()}
    schedule = {"schedule": when, "active": True, "parameters": parameters | {"recipe": recipe}}
    schedules = f"/deployments/{deployment}/schedules"
    every = server.request("POST", schedules, [schedule])
    (created,) = [each for each in every if each["active"]]
    taken = {"deployment_id": {"any_": [deployment]}, "state": {"type": {"any_": ["PENDING", "RUNNING"]}}}
    run = wait_for(lambda: server.post("/flow_runs/filter", flow_runs=taken))[0]
    server.request("DELETE", f"{schedules}/{created['id']}")
    return SimpleNamespace(run=run, state=server.ended(run["id"]), workspace=workspace, obstacle=obstacle)


def test_schedules_start_paused_and_parameters_are_typed(server):
    deployments = {each["name"]: each for each in server.post("/deployments/filter")}
    assert {name: [one["active"] for one in each["schedules"]] for name, each in deployments.items()} == {
        "on-demand": [],
        "once": [],
        "nightly": [False],
        "new-audio": [False],
        "weekly": [False],
    }
    schema = deployments["on-demand"]["parameter_openapi_schema"]
    assert schema["properties"]["systems"]["type"] == "array"
    assert schema["definitions"]["GmmSettings"]["properties"]["iterations"]["type"] == "integer"


def test_other_web_pages_cannot_use_the_server(server):
    def ask(**headers):
        return httpx.get(f"{server.api}/health", headers=headers, trust_env=False)

    assert "access-control-allow-origin" in ask(Origin=server.url).headers
    assert "access-control-allow-origin" not in ask(Origin="https://example.org").headers
    assert ask(Host="example.org").status_code == 400
    events = f"{server.api.replace('http', 'ws', 1)}/events/out"
    with connect(events, origin=server.url, subprotocols=["prefect"], proxy=None) as own:
        assert own.subprotocol == "prefect"
    with pytest.raises(InvalidStatus, match="403"):
        connect(events, origin="https://example.org", subprotocols=["prefect"], proxy=None)


def test_a_slots_lease_is_on_disk_for_a_restarted_server(server):
    server.post("/v2/concurrency_limits/", name="leased", limit=1)
    lease = server.post("/v2/concurrency_limits/increment-with-lease", names=["leased"], slots=1)["lease_id"]
    assert (prefect_home() / "concurrency_leases" / f"{lease}.json").is_file()


def test_a_scheduled_run_fails_and_the_retry_button_resumes_it(night, server, browser, wait_for):
    id_ = night.run["id"]
    assert night.run["auto_scheduled"]
    assert (night.state["name"], "model/mono" in night.state["message"]) == ("Failed", True)
    failed = wait_for(lambda: [each for each in server.of_run("task_runs", id_) if each["state"]["name"] == "Failed"])
    assert [(each["name"], each["run_count"]) for each in failed] == [("model/mono", 4)]
    night.obstacle.unlink()

    expect.set_options(timeout=120_000)
    page = browser.new_page(viewport={"width": 1400, "height": 1100})
    page.set_default_timeout(120_000)
    page.goto(f"{server.url}/runs/flow-run/{id_}")
    expect(page.get_by_text(night.run["name"]).first).to_be_visible()
    page.get_by_role("button", name="Open menu").first.click()
    page.get_by_role("menuitem", name="Retry").click()
    page.get_by_role("alertdialog").or_(page.get_by_role("dialog")).get_by_role("button", name="Retry").click()
    wait_for(lambda: server.state(id_) != "Failed")
    page.goto("about:blank")  # Drawing the graph in software would take the cores from the run.
    assert server.ended(id_)["name"] == "Completed"

    def second_attempt():
        stages = [each for each in server.of_run("task_runs", id_) if each["flow_run_run_count"] == 2]
        states = {each["name"]: each["state"]["name"] for each in stages}
        return states.get("report") == "Completed" and states

    states = wait_for(second_attempt)
    assert {states[name] for name in ("features/train", "train/mono", "decode/mono/test")} == {"Cached"}
    assert states["model/mono"] == "Completed"
    assert (night.workspace / "current" / "model.json").is_file()

    page.goto(f"{server.url}/runs/flow-run/{id_}")
    page.get_by_role("tab", name="Task Runs").click()
    expect(page.get_by_text("Cached", exact=True).first).to_be_visible()
    page.get_by_role("tab", name="Artifacts").click()
    expect(page.get_by_text("suspect-transcripts").first).to_be_visible()
    page.goto(next(night.workspace.glob("artifacts/report/*/report.html")).as_uri())
    expect(page.get_by_text("mono").first).to_be_visible()
    page.close()


def test_only_a_model_that_is_no_worse_on_todays_dev_is_promoted(senone, server, trained, own_corpus, own_workspace):
    current = own_workspace / "current"
    first = senone.train(own_corpus, own_workspace, "--promote", systems="mono")
    assert first["promotion"]["promoted"]
    deployment = server.get(f"/deployments/{server.get('/flow_runs/' + first['run_id'])['deployment_id']}")
    assert deployment["global_concurrency_limit"] is None  # Or its end would have freed a scheduled run's slot.
    incumbent = current.resolve()

    shutil.copyfile(ROOT / "flows/demo_corpus/audio/dev03-1.mp3", own_corpus / "audio/dev03-1.mp3")
    rows = (ROOT / "flows/demo_corpus/dev.tsv").read_text().splitlines(keepends=True)
    with (own_corpus / "dev.tsv").open("a") as dev:
        dev.writelines(row for row in rows if row.startswith("dev03-1\t"))
    crippled = "--set", "features.cepstra=2", "--set", "mono.iterations=2"
    worse = senone.train(own_corpus, own_workspace, "--promote", *crippled, systems="mono")
    assert not worse["promotion"]["promoted"]
    assert current.resolve() == incumbent
    (features,) = own_workspace.glob("artifacts/features/dev-current/*/_manifest.json")
    assert json.loads(features.read_text())["summary"]["extracted"] == 1

    tied = senone.train(own_corpus, own_workspace, "--promote", systems="mono")
    promotion = tied["promotion"]
    assert promotion["incumbent_error_rate"] == worse["promotion"]["incumbent_error_rate"]
    assert promotion["promoted"] == (promotion["error_rate"] <= promotion["incumbent_error_rate"])
    assert promotion["promoted"] == (current.resolve() != incumbent)


def test_a_run_that_is_refused_at_night_is_listed_with_its_cause(senone, server, own_corpus, own_workspace):
    with (own_corpus / "train.tsv").open("ab") as manifest:
        manifest.write(b"caff\xe8\n")
    run = server.run_deployment("retrain/nightly", corpus=str(own_corpus), workspace=str(own_workspace))
    assert server.ended(run)["name"] == "Failed"
    newest = senone.json("runs", "--workspace", own_workspace)["runs"][0]
    assert (newest["id"], newest["state"]) == (run, "failed")
    assert "train.tsv" in newest["error"] and "UTF-8" in newest["error"]


def test_only_new_recordings_are_transcribed(server, trained, tiny_corpus, tmp_path):
    def transcribe():
        model = trained["systems"]["tri"]["model"]
        where = {"folder": str(inbox), "workspace": str(tmp_path / "workspace")}
        run = server.run_deployment("transcribe/new-audio", model=model, workers=1, **where)
        assert server.ended(run)["name"] == "Completed"
        return {path.name: path.stat().st_mtime_ns for path in inbox.glob("transcripts/**/*.txt")}

    (inbox := tmp_path / "inbox").mkdir()
    shutil.copyfile(tiny_corpus / "audio/test01-1.mp3", inbox / "a.mp3")
    (inbox / "broken.wav").write_text("not audio")
    before = transcribe()
    assert set(before) == {"a.mp3.txt"}
    assert (inbox / "transcripts/a.mp3.txt").read_text().split()

    (inbox / "a.mp3").touch()
    (inbox / "later").mkdir()
    shutil.copyfile(tiny_corpus / "audio/test01-2.mp3", inbox / "later/b.mp3")
    after = transcribe()
    assert set(after) == {"a.mp3.txt", "b.mp3.txt"}
    assert after["a.mp3.txt"] == before["a.mp3.txt"]


def test_prefect_yaml_deploys_the_same_flows_and_they_run(senone, server, own_workspace):
    def deployed():
        return {
            each["name"]: (
                each["id"],
                each["entrypoint"],
                [(s["schedule"]["cron"], s["active"]) for s in each["schedules"]],
            )
            for each in server.post("/deployments/filter")
        }

    before = deployed()
    command = [sys.executable, "-m", "prefect", "--no-prompt", "deploy", "--all"]
    subprocess.run(command, cwd=ROOT, env=senone.environment | {"PREFECT_API_URL": server.api}, check=True)
    assert deployed() == before
    assert not server.get("/deployments/name/clean-up/weekly")["job_variables"]
    run = server.run_deployment("clean-up/weekly", workspace=str(own_workspace), keep=0, days=0)
    assert server.ended(run)["name"] == "Completed"
    assert not any(own_workspace.glob("artifacts/train/*/*"))
