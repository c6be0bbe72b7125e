"""The Dask cluster that does all heavy work. It starts when a stage first needs it."""

import logging
import operator
import os
import threading
import time
import uuid
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from functools import reduce
from typing import TYPE_CHECKING, Any, TypeVar

from tasks.shards.calls import call_with_threads, total_of
from tasks.worker_logs import forward_logs
from tasks.worker_processes import deaf_to_interrupts, kill_workers

if TYPE_CHECKING:
    from distributed import Client

Result = TypeVar("Result")

# Read by libraries as they load, so these must be in a worker's environment from its start.
_ONE_THREAD = dict.fromkeys(("OMP_NUM_THREADS", "MKL_NUM_THREADS", "OPENBLAS_NUM_THREADS"), "1")
_DASK_CONFIG = {
    # A shard stays with the worker that has it in memory.
    "distributed.scheduler.work-stealing": False,
    # Other work waits at the scheduler for whichever worker is free first.
    "distributed.scheduler.worker-saturation": 1.0,
    # The statistics of a tree are tens of megabytes, and advice on Dask's graphs is of no use to whoever sees it.
    "distributed.admin.large-graph-warning-threshold": "10 GB",
    "distributed.worker.profile.enabled": False,
    # Dask's own setting hands freed memory back at once, and every large temporary array then pays for page faults.
    "distributed.nanny.pre-spawn-environ": _ONE_THREAD
    # A thread that spins while it waits for another takes that one's core on a busy machine, and training crawls.
    | {"GOMP_SPINCOUNT": "10000"}
    | {"PYTHONHASHSEED": "0", "MALLOC_TRIM_THRESHOLD_": str(256 << 20), "MALLOC_MMAP_THRESHOLD_": str(32 << 20)},
}


_WAITS: ContextVar[list[float]] = ContextVar("waits")


def start_stopwatch() -> Callable[[], float]:
    """Reads the seconds since now, less those that this stage spent waiting for a network to give up the cores."""
    started, waits = time.perf_counter(), list[float]()
    _WAITS.set(waits)
    return lambda: time.perf_counter() - started - sum(waits)


def available_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


class Cluster:
    """Worker processes with one thread each, on this machine or behind a scheduler's address."""

    def __init__(self, workers: int | None = None, scheduler: str | None = None) -> None:
        self.workers, self.scheduler = workers or available_cores(), scheduler
        self._client: Client | None = None
        self._closed = False
        self._starting = threading.Lock()
        self._turns = threading.Condition()
        self._users = 0  # Calls under way, or -1 while one has every core.

    @property
    def client(self) -> "Client":
        with self._starting:
            if self._closed:
                raise RuntimeError("The run has ended.")
            if self._client is None:
                with deaf_to_interrupts():
                    self._client = self._connect()
                forward_logs(self._client)
            return self._client

    def close(self) -> None:
        with self._starting:
            self._closed = True
            if self._client is not None:
                cluster = self._client.cluster
                self._client.close()
                if cluster is not None:
                    kill_workers(cluster)
                    cluster.close()

    def run(self, function: Callable[..., Result], *arguments: Any) -> Result:
        with self._turn():
            return self.client.submit(function, *arguments, pure=False).result()

    def run_on_all_cores(self, function: Callable[..., Result], *arguments: Any) -> Result:
        """For one job with many threads. Nothing else runs meanwhile."""
        with self._turn(alone=True):
            threads = None if self.scheduler else self.workers
            return self.client.submit(call_with_threads, threads, function, *arguments, pure=False).result()

    def map(
        self,
        function: Callable[..., Result],
        shards: Sequence[Any],
        *arguments: Any,
        progress: Callable[[int, int], None] | None = None,
    ) -> list[Result]:
        """`function(shard, *arguments)` for each shard, in order."""
        from distributed import as_completed

        with self._turn():
            name = f"{function.__name__}-{uuid.uuid4().hex}"
            keys = [(name, index) for index in range(len(shards))]
            futures = self.client.map(function, shards, *([each] * len(shards) for each in arguments), key=keys)
            for done, future in enumerate(as_completed(futures, loop=self.client.loop), 1):
                if future.status != "finished":
                    future.result()
                if progress:
                    progress(done, len(shards))
            return self.client.gather(futures)

    def total(self, function: Callable[..., Result], shards: Sequence[Any], *arguments: Any) -> Result:
        """The sum of `function(shard, *arguments)`, which must not depend on the order of adding.

        Each worker always gets the same shards, and returns one sum for them all.
        """
        with self._turn():
            client = self.client
            workers = sorted(client.nthreads())[: len(shards)] or [None]
            futures = [
                client.submit(
                    total_of,
                    function,
                    shards[index :: len(workers)],
                    *arguments,
                    workers=worker and [worker],
                    allow_other_workers=bool(worker),
                    pure=False,
                    priority=1,  # Iterations wait on each other, so they go before work that nothing waits on.
                )
                for index, worker in enumerate(workers)
            ]
            return reduce(operator.add, client.gather(futures))

    @contextmanager
    def _turn(self, alone: bool = False) -> Iterator[None]:
        step = -1 if alone else 1
        asked = time.perf_counter()
        with self._turns:
            self._turns.wait_for(lambda: self._users == 0 if alone else self._users >= 0)
            self._users += step
        _WAITS.get([]).append(time.perf_counter() - asked)
        try:
            yield
        finally:
            with self._turns:
                self._users -= step
                self._turns.notify_all()

    def _connect(self) -> "Client":
        import dask
        from distributed import Client

        if self.scheduler:
            return Client(self.scheduler, set_as_default=False)
        dask.config.set(_DASK_CONFIG)
        return Client(
            n_workers=self.workers,
            threads_per_worker=1,
            host="127.0.0.1",
            dashboard_address="127.0.0.1:0",
            scheduler_kwargs={"dashboard": False},
            memory_limit=None,
            silence_logs=logging.CRITICAL,
            set_as_default=False,
        )
