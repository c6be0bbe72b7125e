"""A run on machines that share only an S3 server, SeaweedFS, while that server and a worker fail."""

import json
import os
import secrets
import shutil
import signal
import time
from contextlib import ExitStack, closing
from pathlib import Path
from types import SimpleNamespace

import pytest

from benchmarks.in_process import train
from tests.cluster.namespaces import PROGRAMS, Machine
from tests.conftest import wait_for

OUTAGE_SECONDS = 25  # Longer than the S3 client's own retries last.
SYSTEMS = ["mono", "tri", "sat"]
SETTINGS = ["mono.iterations=6", *(f"{name}={{iterations: 4, realign_every: 2}}" for name in ("tri", "lda", "sat"))]
OTHER_SYSTEMS = ["sgmm", "tandem", "crf", "attention", "dtw", "dnn+smbr+rnnlm"]
OTHER_SETTINGS = [
    "sgmm.iterations=3",
    "attributes={epochs: 2, width: 32, layers: 2}",
    "tandem={iterations: 2, delta_order: 1}",
    "crf.iterations=3",
    "attention={width: 32, layers: 1, epochs: 2, search: {hypotheses: 2}}",
    "dnn={epochs: 2, width: 32, layers: 2}",
    "sequence.network.epochs=1",
    "rnnlm={epochs: 1, width: 16}",
]
WORKSPACE = "s3://work/senone"

# The flow may list the audio but not read it, so the run succeeds only if workers do all the reading.
RIGHTS = {"flow": ["List", "Read:corpus", "Read:work", "Write:work"], "worker": ["Admin"]}
COPY = """
import sys
from senone.files import copy_file
from senone.urls import as_path, each_file, listing_once

def copy(path):
    (copy := target / path.relative_to(source)).parent.mkdir(parents=True, exist_ok=True)
    copy_file(path, copy)

for source, target in zip(map(as_path, sys.argv[1::2]), map(as_path, sys.argv[2::2])):
    with listing_once():
        each_file(copy, [path for path in source.rglob("*") if path.is_file()])
"""
TRANSCRIBE = """
import sys
from senone.recognizer import Recognizer

for model in sys.argv[1:]:
    Recognizer.load(model).transcribe("s3://audio/dev01-1.mp3")
"""
LOGS = """
import sqlite3

for (message,) in sqlite3.connect(".prefect/prefect.db").execute("select message from log"):
    print(message)
"""
MAKE_BUCKETS = "import s3fs; [s3fs.S3FileSystem().mkdir(name) for name in ('corpus', 'audio', 'work')]"


class Store:
    def __init__(self, machine):
        self.machine, self.secrets = machine, {name: secrets.token_hex(16) for name in RIGHTS}
        identities = [
            {"name": name, "actions": rights, "credentials": [{"accessKey": name, "secretKey": self.secrets[name]}]}
            for name, rights in RIGHTS.items()
        ]
        (machine.tmp / "identities.json").write_text(json.dumps({"identities": identities}))
        (machine.tmp / "data").mkdir()
        options = [
            "-ip=127.0.0.1",
            "-filer",
            "-volume.max=40",
            "-master.volumeSizeLimitMB=64",
            "-master.telemetry=false",
        ]
        machine.start("weed", "server", "-dir=data", *options, log="server.log")
        wait_for(lambda: machine.listens(18888))
        self.open()

    def open(self):
        options = ["-filer=127.0.0.1:8888", f"-ip.bind={self.machine.address}", "-config=identities.json"]
        self._gateway = self.machine.start("weed", "s3", *options, log="s3.log")
        wait_for(lambda: self.machine.listens(8333))

    def crash(self):
        os.killpg(self._gateway.pid, signal.SIGKILL)
        wait_for(lambda: not self.machine.listens(8333))

    def access(self, name):
        return {
            "AWS_ENDPOINT_URL": f"http://{self.machine.address}:8333",
            "AWS_ACCESS_KEY_ID": name,
            "AWS_SECRET_ACCESS_KEY": self.secrets[name],
            "AWS_DEFAULT_REGION": "us-east-1",
            "AWS_EC2_METADATA_DISABLED": "true",
        }


@pytest.fixture(scope="module")
def site(tiny_corpus, need):
    need(*PROGRAMS, "weed", root=True)
    with ExitStack() as stack:
        software = [Path(shutil.which("weed")).parent]
        head, *others = [stack.enter_context(closing(Machine(f"10.77.0.{n}", software))) for n in range(1, 6)]
        head.make_switch()
        for machine in others:
            head.plug_in(machine)
        store, workers, scheduler = Store(others[0]), others[1:], f"tcp://{head.address}:8786"

        shutil.copytree(tiny_corpus, corpus := head.tmp / "corpus")
        (corpus / "audio").rename(head.tmp / "audio")
        for manifest in corpus.glob("*.tsv"):
            manifest.write_text(manifest.read_text().replace("\taudio/", "\ts3://audio/"))
        head.run("python", "-c", MAKE_BUCKETS, environment=store.access("worker"))
        head.run(
            "python", "-c", COPY, "corpus", "s3://corpus/a", "audio", "s3://audio", environment=store.access("worker")
        )

        head.start("dask", "scheduler", "--host", head.address, "--no-dashboard", log="scheduler.log")
        site = SimpleNamespace(head=head, store=store, workers=workers, scheduler=scheduler)
        for worker in workers[:2]:
            join(site, worker)
        yield site


def join(site, worker):
    options = ["--host", worker.address, "--nthreads", 1, "--memory-limit", 0, "--no-dashboard", "--no-nanny"]
    worker.start("dask", "worker", site.scheduler, *options, environment=site.store.access("worker"), log="worker.log")
    wait_for(lambda: "Registered to" in (worker.tmp / "worker.log").read_text())


@pytest.fixture(scope="module")
def arguments():
    settings = [f"--set={each}" for each in (*SETTINGS, "search.engine=native")]
    return ["s3://corpus/a", "--workspace", WORKSPACE, "--systems", ",".join(SYSTEMS), *settings]


@pytest.fixture(scope="module")
def result(site, arguments):
    """The store goes away as training starts, and a worker in the middle of it. The workspace is then copied out."""
    command = ["senone", "train", *arguments, "--scheduler", site.scheduler, "--promote", "--json"]
    flow = site.head.start("timeout", 1200, *command, environment=site.store.access("flow"))
    printed = []

    def await_stage(name):
        for line in flow.stderr:
            printed.append(line)
            if line.startswith(f"{name} "):
                return
        pytest.fail("".join(printed))

    await_stage("cmvn/features")
    site.store.crash()
    time.sleep(OUTAGE_SECONDS)
    site.store.open()
    await_stage("train/tri")
    site.workers[0].close()
    printed += flow.stderr
    assert flow.wait() == 0, "".join(printed)
    (site.head.tmp / "flow.log").write_text("".join(printed) + (output := flow.stdout.read()))
    site.head.run("python", "-c", COPY, WORKSPACE, "copy", environment=site.store.access("flow"))
    return json.loads(output)


def logged(site):
    """What the UI would show."""
    return site.head.run("python", "-c", LOGS).stdout.splitlines()


def test_the_hypotheses_and_models_equal_a_local_runs(site, result, tiny_corpus, tmp_path):
    local = train(tiny_corpus, tmp_path, *SETTINGS, systems=SYSTEMS).stages
    for system in SYSTEMS:
        for split in ("dev", "test"):
            url = result["systems"][system][split]["hypotheses"]
            found = (site.head.tmp / "copy" / url.removeprefix(f"{WORKSPACE}/")).read_text()
            assert found == (local[f"score/{system}/{split}"].path / "hypotheses.txt").read_text()
            assert len(found.split()) > 2 * len(found.splitlines())
        (manifest,) = (site.head.tmp / "copy/artifacts/train" / system).glob("*/_manifest.json")
        assert json.loads(manifest.read_bytes())["digest"] == local[f"train/{system}"].digest


def test_no_secret_is_in_a_log_the_database_or_the_workspace(site, result):
    folders = [site.head.tmp / name for name in (".prefect", "copy")]
    files = [path for folder in folders for path in folder.rglob("*") if path.is_file()]
    files += [*site.head.tmp.glob("*.log"), site.workers[1].tmp / "worker.log"]
    assert {"prefect.db", "flow.log", "report.html"} <= {path.name for path in files}
    for secret in site.store.secrets.values():
        assert not [path for path in files if secret.encode() in path.read_bytes()]


def test_the_run_tells_of_the_outage(site, result):
    assert any("The store does not answer" in line for line in logged(site))


def test_other_kinds_of_system_need_no_shared_folder_either(site, result, arguments):
    join(site, site.workers[2])
    options = "--systems", ",".join(OTHER_SYSTEMS), *(f"--set={each}" for each in OTHER_SETTINGS), "--json"
    command = "senone", "train", *arguments, *options, "--scheduler", site.scheduler
    systems = json.loads(site.head.run(*command, environment=site.store.access("flow")).stdout)["systems"]
    assert list(systems) == OTHER_SYSTEMS
    assert systems["sgmm"]["test"]["error_rate"] < 0.5  # Most others are too briefly trained to be any good.
    teams = [line for line in logged(site) if line.startswith("Training on")]
    assert len(teams) == 5  # The attribute networks, attention, dnn, its refinement and the language model.
    assert all(worker.address in line for line in teams for worker in site.workers[1:])
    models = [each["model"] for each in systems.values()]
    site.head.run("python", "-c", TRANSCRIBE, *models, environment=site.store.access("worker"))


def test_the_other_commands_take_urls(site, result, arguments):
    def senone(*arguments, user="flow", **options):
        return site.head.run("senone", *arguments, environment=site.store.access(user), **options)

    assert senone("plan", *arguments).stdout.startswith("0 stages would run")
    run = json.loads(senone("runs", "--workspace", WORKSPACE, "--json").stdout)["runs"][-1]
    assert (run["state"], run["parameters"]["corpus"]) == ("completed", "s3://corpus/a")
    assert (
        "mono to tri" in senone("compare", f"{run['name']}:mono", f"{run['name']}:tri", "--workspace", WORKSPACE).stdout
    )
    again = senone("retry", run["name"], "--workspace", WORKSPACE, "--json").stdout
    assert [stage["name"] for stage in json.loads(again)["stages"] if not stage["cached"]] == []
    assert json.loads(senone("validate", "s3://corpus/a", "--json", user="worker").stdout)["ok"]
    assert "no such folder" in senone("validate", "s3://absent/a", user="worker", check=False).stdout
    assert json.loads(senone("gc", "--workspace", WORKSPACE, "--keep", 0, "--json").stdout)["removed"]

    recognise = ["transcribe", f"{WORKSPACE}/current", "s3://audio/dev01-1.mp3"]
    name, *words = senone(*recognise, user="worker").stdout.split()
    assert (name, bool(words)) == ("dev01-1", True)
    assert "credentials" in senone(*recognise, check=False).stderr
    refusal = senone("train", "s3://flow:hunter2@corpus/a", check=False).stderr
    assert ("must not hold" in refusal, "hunter2" in refusal) == (True, False)
