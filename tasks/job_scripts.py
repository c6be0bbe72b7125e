"""The job that starts one worker, for Slurm or SGE. dask-jobqueue quotes nothing, so that is done here."""

import math
import shlex
import sys
from pathlib import Path
from typing import Any
from unittest.mock import patch

import dask

from tasks.cluster_settings import ClusterSettings
from tasks.shards.admission import WORKER_ENVIRONMENT
from tasks.teams import GPU

# As it loads, dask-jobqueue takes over Ctrl-C, and on any thread but the main one it fails to.
with patch("signal.signal"):
    from dask_jobqueue.sge import SGEJob
    from dask_jobqueue.slurm import SLURMJob

CREDENTIALS = "tls.pem"  # The run's certificate and key.
# Each prints a line for each job that waits or runs, starting with its number.
LISTINGS = {"slurm": ["squeue", "--me", "--all", "--noheader", "--format=%i"], "sge": ["qstat"]}
_GPU_DIRECTIVES = {"slurm": ("--gres=gpu:1",), "sge": ("-l gpu=1",)}


def make_job(settings: ClusterSettings, scheduler: str, folder: Path, name: str, gpu: bool) -> Any:
    """`folder` has the credentials, and gets the log."""
    assert settings.manager
    credentials, minutes = shlex.quote(str(folder / CREDENTIALS)), math.ceil(settings.hours * 60)
    directives = list(settings.directives)
    if gpu:
        directives += _GPU_DIRECTIVES[settings.manager] if settings.gpu_directives is None else settings.gpu_directives
    options = {
        "name": name,
        "job_name": "senone",
        "cores": 1,
        "processes": 1,
        "nanny": False,  # A job whose worker dies is replaced.
        "memory": f"{settings.memory}GiB",
        "walltime": f"{minutes // 60:02}:{minutes % 60:02}:00",
        "queue": (gpu and settings.gpu_queue) or settings.queue,
        # Dask can hang as it closes, and without exec the queue may lose track of it once the shell has ended.
        "python": f"exec {shlex.quote(sys.executable)} -P",  # -P keeps a user's own tasks.py off the path.
        "job_script_prologue": [
            f"exec >>{shlex.quote(str(folder / name))}.log 2>&1",
            *dask.config.get(f"jobqueue.{settings.manager}.job-script-prologue"),
            *(f"export {variable}={value}" for variable, value in WORKER_ENVIRONMENT.items()),
        ],
        "worker_extra_args": [
            f"--tls-ca-file {credentials} --tls-cert {credentials}",
            "--no-dashboard --dashboard-address 127.0.0.1:0",
            "--memory-limit 0",  # Dask would pause for ever a worker that keeps its shards in memory.
            *([f"--resources {GPU}=1"] if gpu else []),
        ],
    }
    if settings.manager == "slurm":
        return SLURMJob(
            scheduler, account=settings.account, job_extra_directives=["-o /dev/null", *directives], **options
        )
    return SGEJob(
        scheduler,
        project=settings.account,
        resource_spec=f"mem_free={settings.memory}G",
        job_extra_directives=["-S /bin/bash", "-o /dev/null", *directives],
        **options,
    )
