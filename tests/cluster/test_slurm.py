"""A real Slurm of one node, in a network namespace that has nothing but loopback."""

import json
import os
import secrets
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest

from benchmarks.in_process import InProcess
from flows.preparation import prepare
from flows.recipe import load_recipe
from storage.workspace import Workspace
from tests.conftest import CommandLine

CONFIGURATION = """\
ClusterName=test
SlurmctldHost=localhost(127.0.0.1)
SlurmUser=root
AuthInfo=socket={folder}/munge.socket
StateSaveLocation={folder}/state
SlurmdSpoolDir={folder}/spool
SlurmctldPidFile={folder}/slurmctld.pid
SlurmdPidFile={folder}/slurmd.pid
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
MpiDefault=none
MailProg=/bin/true
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU
SlurmdParameters=config_overrides
SchedulerParameters=batch_sched_delay=0,sched_interval=1
ReturnToService=2
KillWait=1
NodeName=localhost NodeAddr=127.0.0.1 CPUs=2 RealMemory=32000
PartitionName=main Nodes=localhost Default=YES State=UP
"""
# Without a second address, the C library takes the machine to have no IPv4 at all.
_ALONE = (
    "ip link set lo up && ip address add 127.0.0.2/8 dev lo && hostname localhost && echo up && exec sleep infinity"
)


class Inside(CommandLine):
    prefix = ()

    def command(self, *arguments):
        return [*self.prefix, *super().command(*arguments)]

    def ask(self, *command):
        return subprocess.run([*self.prefix, *command], env=self.environment, capture_output=True, text=True).stdout


@pytest.fixture(scope="module")
def slurm(need, servers, home, wait_for):
    need("slurmctld", "slurmd", "sbatch", "munged", "ip", "unshare", "nsenter", root=True)
    folder = Path(servers.enter_context(tempfile.TemporaryDirectory()))  # Short, as a socket's path must be.
    (folder / "slurm.conf").write_text(CONFIGURATION.format(folder=folder))
    (folder / "munge.key").touch(0o600)
    (folder / "munge.key").write_bytes(secrets.token_bytes(128))
    namespace = servers.start("unshare", "--net", "--uts", "sh", "-c", _ALONE, stdout=subprocess.PIPE)
    assert namespace.stdout.readline()
    inside = Inside(os.environ | {"SLURM_CONF": str(folder / "slurm.conf"), "PREFECT_HOME": str(folder)}, home)
    inside.prefix = "nsenter", f"--target={namespace.pid}", "--net", "--uts"
    files = [f"--{kind}-file={folder}/munge.{kind}" for kind in ("key", "pid", "seed")]
    servers.start(*inside.prefix, "munged", "--foreground", "--force", f"--socket={folder}/munge.socket", *files)
    wait_for((folder / "munge.socket").exists)
    for daemon in ("slurmctld", "slurmd"):
        servers.start(*inside.prefix, daemon, "-D", env=inside.environment, cwd=folder)
    wait_for(lambda: inside.ask("sinfo", "--noheader", "--format=%T").strip() == "idle")
    yield inside
    inside.ask("scancel", "--me")
    wait_for(lambda: not inside.ask("squeue", "--noheader"))


def test_a_run_gets_its_workers_from_slurm_and_gives_them_back(slurm, tiny_corpus, tmp_path, wait_for):
    folder = tmp_path / "Ann's jobs"
    settings = "--set", "cluster.manager=slurm", "--set", f"cluster.folder={folder}"
    slurm.train(tiny_corpus, tmp_path / "workspace", *settings, systems="dnn", workers=2)
    recipe = load_recipe(tiny_corpus / "recipe.yaml")
    here = prepare(str(tiny_corpus), ["dnn"], recipe, str(tmp_path / "here"))
    alone, there = here.wire(InProcess(here.workspace)).stages, Workspace(tmp_path / "workspace")
    assert there.artifacts("train/tri")[0].digest == alone["train/tri"].digest
    losses = [each.summary["epochs"][-1]["train_loss"] for each in (*there.artifacts("train/dnn"), alone["train/dnn"])]
    assert losses[0] != losses[1]  # Two workers draw other batches.
    assert losses[0] == pytest.approx(losses[1], rel=0.1)
    wait_for(lambda: not slurm.ask("squeue", "--noheader"))
    (run,) = folder.iterdir()
    assert run.stat().st_mode & 0o077 == 0
    assert {path.suffix for path in run.iterdir()} == {".log"}
    for log in ((run / f"job-{number}.log").read_text() for number in range(2)):
        assert "Registered to:" in log
        assert "tcp://" not in log
    written = [path for top in (tmp_path, Path(slurm.environment["PREFECT_HOME"])) for path in top.rglob("*")]
    assert not [path for path in written if path.is_file() and b"PRIVATE KEY" in path.read_bytes()]


def test_jobs_follow_the_work_and_faults_are_told(slurm, tmp_path):
    command = *slurm.prefix, sys.executable, "-m", "tests.cluster.slurm_story", tmp_path
    story = subprocess.run(command, env=slurm.environment, cwd=Path(__file__).parents[2], stdout=subprocess.PIPE)
    seen = json.loads(story.stdout)
    assert seen["for one call"] == ["job-0"]
    assert seen["for many shards"] == ["job-0", "job-1"]
    assert seen["after one was cancelled"] == ["job-1", "job-2"]
    assert seen["for a network"] == ["gpu-3", 1]
    assert "sbatch refused a job" in seen["wrong queue"]
    assert "partition" in seen["wrong queue"]
    assert "ended before its worker came" in seen["broken node"]
