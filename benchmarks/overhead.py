"""What Prefect and Dask cost: a run's stages and calls, replayed on many workers with shards that hold no work."""

import logging
import resource
import time
from collections.abc import Mapping, Sequence
from contextlib import closing
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, NamedTuple

import dask
from distributed import LocalCluster

from flows.environment import configure_prefect
from flows.server.connect import connected
from storage.workspace import Workspace
from tasks.cluster import Cluster
from tasks.job import Job, Summary
from tasks.shards.speech import Shard
from tasks.worker_logs import receiving

# All the workers are threads of this process, and their own timers would be most of what it does.
_FEW_TIMERS = {
    "distributed.admin.tick.interval": "60s",
    "distributed.admin.tick.limit": "1h",
    "distributed.admin.system-monitor.interval": "60s",
    "distributed.admin.system-monitor.gil.enabled": False,
    "distributed.worker.profile.enabled": False,
}


class Overhead(NamedTuple):
    wall: float
    cpu: float  # Of the flow, the server, the scheduler and every worker, as if none of them overlapped.


def nothing(*_: object) -> int:
    return 0


def replay(job: Job, calls: list[str], shards: int, previous: Any) -> Summary:
    work = [Shard(index, job.folder / f"part-{index}", job.folder, job.identity.key) for index in range(shards)]
    for done, kind in enumerate(calls):
        if kind == "map":
            job.cluster.map(nothing, work, job.folder, progress=job.progress)
        elif kind == "total":
            job.cluster.total(nothing, work, job.folder)
            job.log.info("Iteration %d", done)
            job.progress(done, len(calls))
        else:
            job.cluster.run(nothing, job.folder)
    return {}


def measure_overhead(stages: Mapping[str, Sequence[str]], shards: int, workers: int, folder: Path) -> Overhead:
    """`stages` has the kind of each call that each stage makes. Starting a Prefect server counts, if none is up."""
    configure_prefect()
    dask.config.set(_FEW_TIMERS)
    addresses = {"host": "127.0.0.1", "protocol": "tcp", "dashboard_address": "127.0.0.1:0"}
    quiet = {"scheduler_kwargs": {"dashboard": False}, "silence_logs": logging.CRITICAL, "memory_limit": None}
    with LocalCluster(n_workers=workers, threads_per_worker=1, processes=False, **addresses, **quiet) as local:
        started = _clocks()
        with connected() as temporary:
            from prefect import flow, get_run_logger
            from prefect.context import FlowRunContext
            from prefect.events.worker import EventsWorker
            from prefect.logging.handlers import APILogWorker

            from tasks.pipeline import Pipeline
            from tasks.progress import ProgressArtifacts

            @flow(persist_result=False)
            def empty() -> None:
                context, previous = FlowRunContext.get(), None
                assert context
                cluster = Cluster(scheduler=local.scheduler_address)
                with receiving(get_run_logger()), closing(ProgressArtifacts(context)) as bars, closing(cluster):
                    cluster.check()
                    pipeline = Pipeline(Workspace(folder), cluster, datetime.now(UTC), [bars])
                    for name, calls in stages.items():
                        previous = pipeline.stage(name, replay, calls=list(calls), shards=shards, previous=previous)
                    while not pipeline.wait(1):
                        pass

            if temporary:
                temporary.wait_until_ready()
            empty()
            EventsWorker.drain_all()
            APILogWorker.drain_all()
        return Overhead(*(after - before for before, after in zip(started, _clocks(), strict=True)))


def _clocks() -> Overhead:
    return Overhead(time.perf_counter(), time.process_time() + sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]))
