"""What a cluster on Slurm does as its work comes and goes. A program, for it must run in Slurm's namespace."""

import json
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path

import dask

from senone.errors import InputError
from tasks import job_queue
from tasks.cluster import Cluster
from tasks.cluster_settings import ClusterSettings
from tasks.teams import present
from tests.cluster import work
from tests.conftest import wait_for

folder, seen = Path(sys.argv[1]), {}
job_queue._LISTING_SECONDS, job_queue._TICK_SECONDS = 0.5, 0.2


def on_slurm(**settings):
    return closing(Cluster(settings=ClusterSettings(manager="slurm", jobs=2, folder=str(folder), **settings)))


def jobs():
    return sorted(subprocess.check_output(["squeue", "--noheader", "--format=%i"], text=True).split(), key=int)


def names():
    return sorted(each["name"] for each in present(cluster.client).values())


def fault(**settings):
    try:
        with on_slurm(**settings) as cluster:
            cluster.run(work.name)
    except InputError as error:
        return str(error)


# The node has no GPU to ask for.
with on_slurm(gpus=1, gpu_directives=()) as cluster, ThreadPoolExecutor(1) as pool:
    cluster.run(work.name)
    seen["for one call"] = names()
    gate = Path(tempfile.mkdtemp(dir=folder))
    shards = pool.submit(cluster.map, work.wait_at, range(8), gate, "go")
    seen["for many shards"] = wait_for(lambda: len(found := names()) == 2 and found, 120)
    subprocess.run(["scancel", jobs()[0]], check=True)
    seen["after one was cancelled"] = wait_for(lambda: "job-2" in (found := names()) and found, 120)
    (gate / "go").touch()
    shards.result()
    job_queue._IDLE_SECONDS = 0
    wait_for(lambda: not jobs(), 120)
    seen["for a network"] = cluster.run_on_all_cores(work.team_of)
seen["wrong queue"] = fault(queue="nowhere")
with dask.config.set({"jobqueue.slurm.job-script-prologue": ["exit 1"]}):
    seen["broken node"] = fault()
print(json.dumps(seen))
