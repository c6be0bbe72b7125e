import subprocess
import sys
from itertools import pairwise

import pytest

from flows.recipe import load_recipe
from senone.errors import InputError
from tasks.cluster_settings import ClusterSettings
from tasks.job_scripts import make_job

ADDRESS = "tls://127.0.0.1:8786"
CHOICES = {"queue": "cpu", "gpu_queue": "big", "account": "lab", "memory": 5, "hours": 30.5}


def header(manager, folder, gpu, **more):
    script = make_job(ClusterSettings(manager=manager, **CHOICES, **more), ADDRESS, folder, "job-0", gpu).job_script()
    return {line.partition(" ")[2] for line in script.splitlines() if line.startswith(("#SBATCH ", "#$ "))}


def test_slurm_is_asked_for_what_the_recipe_says(tmp_path):
    common = {"-J senone", "-A lab", "-n 1", "--cpus-per-task=1", "--mem=5G", "-t 30:30:00", "-o /dev/null"}
    assert header("slurm", tmp_path, False, directives=["--qos=long"]) == common | {"-p cpu", "--qos=long"}
    assert header("slurm", tmp_path, True) == common | {"-p big", "--gres=gpu:1"}


def test_sge_is_asked_for_what_the_recipe_says(tmp_path):
    common = {
        "-N senone",
        "-P lab",
        "-l mem_free=5G",
        "-l h_rt=30:30:00",
        "-cwd",
        "-j y",
        "-S /bin/bash",
        "-o /dev/null",
    }
    assert header("sge", tmp_path, False) == common | {"-q cpu"}
    assert header("sge", tmp_path, True, gpu_directives=["-l gpu_card=1"]) == common | {"-q big", "-l gpu_card=1"}


@pytest.mark.parametrize("manager", ["slurm", "sge"])
def test_paths_reach_the_worker_as_they_are(manager, tmp_path, monkeypatch):
    folder = tmp_path / "Ann's $HOME; 100%j `id`"
    folder.mkdir()
    (python := folder / "python").write_text('#!/bin/sh\nprintf "%s\\n" "$OPENBLAS_NUM_THREADS" "$@"\n')
    python.chmod(0o700)
    monkeypatch.setattr(sys, "executable", str(python))
    script = make_job(ClusterSettings(manager=manager), ADDRESS, folder, "gpu-3", True).job_script()
    subprocess.run(["bash", "-e"], input=script, text=True, check=True, env={"PATH": "/usr/bin:/bin"}, cwd=tmp_path)
    words = (folder / "gpu-3.log").read_text().splitlines()
    following = dict(pairwise(words))
    assert words[:2] == ["1", "-P"]
    assert ADDRESS in words
    assert following["--tls-cert"] == following["--tls-ca-file"] == str(folder / "tls.pem")
    assert (following["--resources"], following["--memory-limit"]) == ("GPU=1", "0")


@pytest.mark.parametrize("assignment", ['queue="a\\necho b"', "account=a b", 'directives=["-q a\\necho b"]'])
def test_a_setting_cannot_add_a_line_to_the_script(assignment):
    with pytest.raises(InputError, match=f"cluster.{assignment.partition('=')[0]}"):
        load_recipe(None, [f"cluster.{assignment}"])
