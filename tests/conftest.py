"""Shared fixtures: one real Prefect server, a tiny corpus, and the command line as a user runs it."""

import json
import os
import shutil
import socket
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

import httpx
import pytest

ROOT = Path(__file__).parent.parent
DEMO_CORPUS = ROOT / "flows" / "demo_corpus"
TINY_SPLITS = {"train": 64, "dev": 14, "test": 14}  # Utterances.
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


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def wait_for(condition, seconds=300):
    """The first true value of `condition()`. The limit only keeps a broken test from hanging."""
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, "Gave up waiting."
        time.sleep(0.1)
    return value


@dataclass
class Server:
    url: str  # Of the UI.

    @property
    def api(self):
        return f"{self.url}/api"

    def get(self, path):
        return httpx.get(self.api + path, timeout=60, trust_env=False).raise_for_status().json()

    def post(self, path, **body):
        return httpx.post(self.api + path, json=body, timeout=60, trust_env=False).raise_for_status().json()

    def is_up(self):
        try:
            return self.get("/health")
        except httpx.TransportError:
            return False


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

    def json(self, *arguments, **options):
        return json.loads(self(*arguments, "--json", **options).stdout)

    def train(self, corpus, workspace, *arguments, systems="tri", workers=1):
        """`senone train --json` with the tiny corpus's quick recipe."""
        options = "--workspace", workspace, "--systems", systems, "--workers", workers
        return self.json("train", corpus, "--recipe", corpus / "recipe.yaml", *options, *arguments)


@pytest.fixture(scope="session")
def server():
    from flows.environment import configure_prefect

    configure_prefect()
    port = free_port()
    command = [sys.executable, "-m", "prefect", "server", "start", "--host", "127.0.0.1", "--port", str(port)]
    server = Server(f"http://127.0.0.1:{port}")
    with subprocess.Popen(command, stdout=subprocess.DEVNULL) as process:
        try:
            wait_for(lambda: process.poll() is not None or server.is_up())
            assert process.poll() is None
            yield server
        finally:
            process.terminate()


@pytest.fixture(scope="session")
def senone(server, tmp_path_factory):
    return CommandLine(os.environ | {"PREFECT_API_URL": server.api}, tmp_path_factory.mktemp("home"))


@pytest.fixture(scope="session")
def tiny_corpus(tmp_path_factory):
    """Part of the bundled synthetic corpus, with a quick `recipe.yaml`. Shared: to change it, use `own_corpus`."""
    folder = tmp_path_factory.mktemp("tiny") / "corpus"
    (folder / "audio").mkdir(parents=True)
    for split, count in TINY_SPLITS.items():
        lines = (DEMO_CORPUS / f"{split}.tsv").read_text().splitlines(keepends=True)[: count + 1]
        (folder / f"{split}.tsv").write_text("".join(lines))
        for audio in (line.split("\t")[1] for line in lines[1:]):
            shutil.copyfile(DEMO_CORPUS / audio, folder / audio)
    for name in ("lexicon.txt", "lm.arpa"):
        shutil.copyfile(DEMO_CORPUS / name, folder / name)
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
