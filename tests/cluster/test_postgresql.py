"""`senone up` on a real PostgreSQL that asks for a password."""

import os
import shutil
import socket
import subprocess
import tempfile
from pathlib import Path
from types import SimpleNamespace

import psutil
import pytest

from tests.conftest import CommandLine

PASSWORD = "s3cret/with@signs"


@pytest.fixture(scope="module")
def database(need, servers, wait_for):
    need("initdb", "postgres", "psql")
    folder, owner = Path(servers.enter_context(tempfile.TemporaryDirectory())), {}
    (folder / "password").write_text(PASSWORD)
    if os.geteuid() == 0:  # PostgreSQL refuses to run as root.
        shutil.chown(folder, "nobody")
        owner = {"user": "nobody", "cwd": folder}
    options = "--username=senone", f"--pwfile={folder}/password", "--auth=scram-sha-256", "--encoding=UTF8", "--no-sync"
    subprocess.run(["initdb", *options, folder / "data"], check=True, **owner)
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    servers.start("postgres", "-D", folder / "data", "-h", "127.0.0.1", "-p", port, "-k", folder, "-F", **owner)
    url = f"postgresql://senone@127.0.0.1:{port}/postgres"

    def ask(query):
        environment = os.environ | {"PGPASSWORD": PASSWORD}
        return subprocess.run(["psql", "-Atc", query, url], env=environment, capture_output=True, text=True).stdout

    wait_for(lambda: ask("select 1"))
    return SimpleNamespace(url=url, ask=ask)


def with_password(password, home):
    return CommandLine(os.environ | {"PREFECT_HOME": str(home), "PGPASSWORD": password}, home)


def test_a_password_that_is_wrong_or_in_the_wrong_place_is_not_repeated(database, tmp_path):
    senone = with_password("mistaken", tmp_path)
    for url, cause in [
        (database.url, "password authentication failed"),
        (database.url.replace("senone@", "senone:mistaken@"), "every user of this machine"),
        (database.url.replace("senone@", "senone:mistaken/and@more@"), "takes postgresql://"),
    ]:
        refusal = senone("up", "--port", 0, "--database", url, check=False).stderr
        assert cause in refusal
        assert "mistaken" not in refusal
    assert not (tmp_path / "senone" / "database.url").exists()


def test_runs_are_kept_in_postgresql_and_the_password_nowhere(database, tiny_corpus, tmp_path):
    senone = with_password(PASSWORD, tmp_path)
    with senone.up("--database", database.url) as server:
        result = senone.train(tiny_corpus, tmp_path / "workspace", systems="mono")
        assert server.ended(result["run_id"])["name"] == "Completed"
        family = psutil.Process(server.process.pid).children()
        assert len(family) == 2
        assert not any("s3cret" in word for each in family for word in each.cmdline())
        assert "s3cret" not in str([server.get("/admin/settings"), server.logs(result["run_id"])])
    assert database.ask("select state_name from flow_run where name = '" + result["run"] + "'") == "Completed\n"
    assert not list(tmp_path.glob("*.db"))
    assert not [path for path in tmp_path.rglob("*") if path.is_file() and b"s3cret" in path.read_bytes()]
