"""Shared fixtures: one real Prefect server, a tiny corpus, and the command line as a user runs it."""

import json
import os
import shutil
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import httpx
import pytest

from benchmarks.faults import cut_corpus
from flows.environment import configure_prefect

QUIET_FLAGS = [
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
]
_HTTP = httpx.Client(timeout=120, trust_env=False, limits=httpx.Limits(max_keepalive_connections=0))
TINY_RECIPE = """\
mono: {iterations: 8}
tri: {iterations: 4, realign_every: 2}
lda: {iterations: 4, realign_every: 2}
sat: {iterations: 4, realign_every: 2}
dnn: {epochs: 3, width: 64, layers: 2}
tdnn: {epochs: 3, width: 64}
search: {engine: native}
"""


def pytest_configure(config):
    """Before any test imports Prefect, hide the user's own server and database from it."""
    for name in [name for name in os.environ if name.startswith("PREFECT_")]:
        del os.environ[name]
    os.environ["PREFECT_HOME"] = home = tempfile.mkdtemp(prefix="senone-tests-")
    config.add_cleanup(lambda: shutil.rmtree(home, ignore_errors=True))
    configure_prefect()
    os.environ["OMP_NUM_THREADS"] = "1"  # The other core has tests of its own.


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """Tests that need the server share one process, and so one server. The rest run beside them, a file at a time."""
    for item in items:
        item.add_marker(pytest.mark.xdist_group("server" if "server" in item.fixturenames else item.path.stem))


def wait_for(condition, seconds=300):
    """The first true value of `condition()`. The limit only keeps a broken test from hanging."""
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, "Gave up waiting."
        time.sleep(0.25)
    return value


@dataclass
class Server:
    url: str  # Of the UI.
    process: subprocess.Popen

    @property
    def api(self):
        return f"{self.url}/api"

    def request(self, method, path, body=None):
        """SQLite may be busy, and then the server asks its clients to try again."""

        def answer():
            response = _HTTP.request(method, self.api + path, json=body)
            return response.status_code != 503 and response

        response = wait_for(answer).raise_for_status()
        return response.json() if response.content else None

    def get(self, path):
        return self.request("GET", path)

    def post(self, path, **body):
        return self.request("POST", path, body)

    def state(self, run):
        return self.get(f"/flow_runs/{run}")["state"]["name"]

    def of_run(self, kind, run):
        """A flow run's `task_runs` or `artifacts`."""
        return self.post(f"/{kind}/filter", flow_runs={"id": {"any_": [run]}})

    def logs(self, run):
        return self.post("/logs/filter", logs={"flow_run_id": {"any_": [run]}})

    def ended(self, run):
        """Wait for a run to end, and return its state."""
        ends = ("Completed", "Failed", "Crashed", "Cancelled")
        return wait_for(lambda: (state := self.get(f"/flow_runs/{run}")["state"])["name"] in ends and state)

    def run_deployment(self, name, **parameters):
        deployment = self.get(f"/deployments/name/{name}")["id"]
        return self.post(f"/deployments/{deployment}/create_flow_run", parameters=parameters)["id"]


@dataclass
class CommandLine:
    """`senone("score", a, b)` runs the command and returns the finished process; `check=False` lets it fail."""

    environment: dict
    folder: Path

    def command(self, *arguments):
        return [str(Path(sys.executable).with_name("senone")), *map(str, arguments)]

    def start(self, *arguments, **options):
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
        defaults = pipes | {"env": self.environment, "cwd": self.folder, "start_new_session": True}
        return subprocess.Popen(self.command(*arguments), **defaults | options)

    def __call__(self, *arguments, check=True, **options):
        with self.start(*arguments, **options) as process:
            output, errors = process.communicate()
        assert not (check and process.returncode), errors
        return subprocess.CompletedProcess(process.args, process.returncode, output, errors)

    @contextmanager
    def up(self, *arguments):
        with self.start("up", "--port", 0, *arguments, stderr=None) as process:
            try:
                yield Server(next(line.split()[-1] for line in process.stdout if "is up at" in line), process)
            finally:
                process.terminate()

    def json(self, *arguments, **options):
        return json.loads(self(*arguments, "--json", **options).stdout)

    def train(self, corpus, workspace, *arguments, systems="tri", workers=1):
        """`senone train --json` with the tiny corpus's quick recipe."""
        options = "--workspace", workspace, "--systems", systems, "--workers", workers
        return self.json("train", corpus, "--recipe", corpus / "recipe.yaml", *options, *arguments)


@pytest.fixture(scope="session")
def home(tmp_path_factory):
    """The user's folder. Its own tasks.py and flows.py must never be taken for Senone's."""
    folder = tmp_path_factory.mktemp("home")
    for name in ("tasks.py", "flows.py"):
        (folder / name).write_text(f"raise SystemExit('Imported the {name} of the current folder')")
    return folder


@pytest.fixture(scope="session")
def server(home):
    """`senone up`: a server, its UI, a worker and the deployments."""
    with CommandLine(os.environ | {"PREFECT_SERVER_SERVICES_SCHEDULER_LOOP_SECONDS": "5"}, home).up() as server:
        yield server


@pytest.fixture(scope="session")
def senone(server, home):
    """It finds the server by itself."""
    return CommandLine(dict(os.environ), home)


@pytest.fixture(scope="session", name="wait_for")
def wait_for_fixture():
    return wait_for


@pytest.fixture(scope="module")
def browser():
    from playwright.sync_api import sync_playwright

    chromium = shutil.which("chromium") or pytest.skip("Chromium is not installed.")
    with sync_playwright() as playwright, playwright.chromium.launch(executable_path=chromium, args=QUIET_FLAGS) as it:
        yield it


@pytest.fixture(scope="session")
def tiny_corpus(tmp_path_factory):
    """Part of the bundled synthetic corpus, with a quick `recipe.yaml`. Shared: to change it, use `own_corpus`."""
    folder = cut_corpus(tmp_path_factory.mktemp("tiny") / "corpus")
    (folder / "recipe.yaml").write_text(TINY_RECIPE)
    return folder


@pytest.fixture(scope="session")
def trained(senone, tiny_corpus):
    """The JSON of one run of mono, tri and dnn on two workers. Its workspace is `workspace` beside the corpus."""
    return senone.train(tiny_corpus, tiny_corpus.with_name("workspace"), systems="mono,tri,dnn", workers=2)


@pytest.fixture
def own_corpus(tiny_corpus, tmp_path):
    return Path(shutil.copytree(tiny_corpus, tmp_path / "corpus"))


@pytest.fixture
def own_workspace(trained, tiny_corpus, tmp_path):
    """A copy of the workspace of `trained`."""
    return Path(shutil.copytree(tiny_corpus.with_name("workspace"), tmp_path / "workspace"))
