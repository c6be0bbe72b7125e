"""What Prefect and Dask cost: a run's stages and calls, replayed on many workers with shards that hold no work."""

import asyncio
import logging
import resource
import sys
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, NamedTuple

import dask
import psutil
from distributed import LocalCluster, Worker

from flows.environment import configure_prefect
from flows.server.connect import connected
from storage.workspace import Workspace
from tasks.cluster import Cluster
from tasks.job import Job, Summary
from tasks.shards.speech import Shard
from tasks.worker_logs import receiving

# All the workers are threads of one process, and their own timers would be most of what it does.
_FEW_TIMERS = {
    "distributed.admin.tick.interval": "60s",
    "distributed.admin.tick.limit": "1h",
    "distributed.admin.system-monitor.interval": "60s",
    "distributed.admin.system-monitor.gil.enabled": False,
    "distributed.worker.profile.enabled": False,
}
_ADDRESSES: dict[str, Any] = {"host": "127.0.0.1", "protocol": "tcp", "dashboard_address": "127.0.0.1:0"}


class Overhead(NamedTuple):
    """In CPU seconds."""

    flow: float  # With the scheduler, which is a thread of its process.
    server: float
    workers: float  # All of them together.

    def seconds(self, workers: int) -> float:
        """As if only the workers overlapped."""
        return self.flow + self.server + self.workers / workers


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
    with _cluster(workers) as (scheduler, host):
        started = _clocks(host)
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
                cluster = Cluster(scheduler=scheduler)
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
        return Overhead(*(after - before for before, after in zip(started, _clocks(host), strict=True)))


@contextmanager
def _cluster(workers: int) -> Iterator[tuple[str, psutil.Process]]:
    """A scheduler's address, and the process that has its workers."""
    quiet = {"scheduler_kwargs": {"dashboard": False}, "silence_logs": logging.CRITICAL}
    with LocalCluster(n_workers=0, **_ADDRESSES, **quiet) as local:
        host = psutil.Popen([sys.executable, "-m", __name__, local.scheduler_address, str(workers)])
        try:
            local.wait_for_workers(workers, timeout=300)
            yield local.scheduler_address, host
        finally:
            host.kill()
            host.wait()


def _clocks(host: psutil.Process) -> Overhead:
    """A child counts once it has ended, as a temporary server has by the second reading."""
    return Overhead(
        time.process_time(), sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]), sum(host.cpu_times()[:2])
    )


async def _work(scheduler: str, count: int) -> None:
    logging.getLogger("distributed").setLevel(logging.CRITICAL)
    dask.config.set(_FEW_TIMERS)
    workers = [await Worker(scheduler, nthreads=1, memory_limit=0, **_ADDRESSES) for _ in range(count)]
    await asyncio.gather(*(worker.finished() for worker in workers))


if __name__ == "__main__":
    asyncio.run(_work(sys.argv[1], int(sys.argv[2])))
