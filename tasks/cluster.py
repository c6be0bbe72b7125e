"""The Dask cluster that does all heavy work. It starts when a stage first needs it."""

import logging
import threading
import time
import uuid
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, nullcontext
from contextvars import ContextVar
from itertools import zip_longest
from typing import TYPE_CHECKING, Any, TypeVar

from senone.cores import available_cores
from senone.errors import InputError
from senone.listing import first_few
from tasks.cluster_settings import ClusterSettings
from tasks.shards.admission import OTHER_CODE, WORKER_ENVIRONMENT, Versions, own_versions
from tasks.shards.calls import Call, Timed, add_up, total_of
from tasks.teams import Teams, Wish, first_workers, present, with_gpus
from tasks.worker_logs import forward_logs
from tasks.worker_processes import deaf_to_interrupts, kill_workers

if TYPE_CHECKING:
    from distributed import Client

    from tasks.job_queue import JobQueue

Result = TypeVar("Result")

_BRANCHES = 4  # Sums that one worker adds up.
_LAST_SUMS = 2  # This process adds the last two, which saves a small cluster a step.
_TRAINERS = 4
_DASK_CONFIG = {
    # Other work waits at the scheduler for whichever worker is free first.
    "distributed.scheduler.worker-saturation": 1.0,
    # The statistics of a tree are tens of megabytes, and advice on Dask's graphs is of no use to whoever sees it.
    "distributed.admin.large-graph-warning-threshold": "10 GB",
    "distributed.worker.profile.enabled": False,
    "distributed.nanny.pre-spawn-environ": WORKER_ENVIRONMENT | {"PYTHONHASHSEED": "0"},
}
_TLS_ADVICE = (
    "Name the files for TLS in Dask's configuration: ca-file, client.cert and client.key, under distributed.comm.tls."
)

_WAITS: ContextVar[list[float]] = ContextVar("waits")
_WORK: ContextVar[list[float]] = ContextVar("work")


class Stopwatch:
    """For the stage that runs in this thread."""

    def __init__(self) -> None:
        self._started, self._cpu_started = time.perf_counter(), time.thread_time()
        self._waits, self._work = list[float](), list[float]()
        _WAITS.set(self._waits)
        _WORK.set(self._work)

    @property
    def seconds(self) -> float:
        """Less those spent waiting for a network to give up the cores. Other stages share the rest."""
        return time.perf_counter() - self._started - sum(self._waits)

    @property
    def cpu_seconds(self) -> float:
        """Of this thread, and of the workers on its behalf."""
        return time.thread_time() - self._cpu_started + sum(self._work)


class Cluster:
    """Worker processes with one thread each: on this machine, behind a scheduler's address, or from a job queue."""

    def __init__(
        self, workers: int | None = None, scheduler: str | None = None, settings: ClusterSettings | None = None
    ) -> None:
        self.scheduler, self.settings = scheduler, settings or ClusterSettings()
        self.is_local = not (scheduler or self.settings.manager)
        self.workers = workers or (self.settings.jobs if self.settings.manager else available_cores())
        self._client: Client | None = None
        self._queue: JobQueue | None = None
        self._teams = Teams()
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

    def check(self) -> list[str]:
        """Warnings about the workers that a scheduler has now. Later ones are checked by their first call."""
        if not self.scheduler:
            return []
        workers, expected = present(self.client), own_versions()
        found = self.client.run(own_versions, on_error="return")
        strangers, unlike = [], defaultdict(list)
        for address in sorted(workers.keys() & found.keys()):
            name, versions = str(workers[address]["name"]), found[address]
            if isinstance(versions, OSError):  # It has just left.
                continue
            if not isinstance(versions, Versions) or versions.code != expected.code:
                strangers.append(name)
            elif differences := versions.unlike(expected):
                unlike[differences].append(name)
        if strangers:
            raise InputError(f"Senone's code differs on these workers: {first_few(strangers)}. {OTHER_CODE}")
        warnings = [f"These workers have {what}: {first_few(names)}." for what, names in unlike.items()]
        return warnings if workers else [f"{self.scheduler} has no workers yet. The run waits for one."]

    def close(self) -> None:
        with self._starting:
            self._closed = True
            if self._queue is not None:
                self._queue.close()
            elif self._client is not None:
                cluster = self._client.cluster
                self._client.close()
                if cluster is not None:
                    kill_workers(cluster)
                    cluster.close()

    def run(self, function: Callable[..., Result], *arguments: Any) -> Result:
        with self._turn(1):
            return _counted(self.client.submit(self._call(function, *arguments), key=_name(function)).result())

    def run_on_all_cores(self, function: Callable[..., Result], *arguments: Any) -> Result:
        """For training a network. On this machine nothing else runs meanwhile.

        Each worker of the team calls the function. The `device` of settings among the arguments can keep it off GPUs.
        """
        wish = self._wish(all(getattr(each, "device", None) != "cpu" for each in arguments))
        with self._turn(wish.size, wish.gpus, alone=self.is_local):
            return _counted(self._teams.run(self.client, self._expected, wish, function, *arguments))

    def map(
        self,
        function: Callable[..., Result],
        shards: Sequence[Any],
        *arguments: Any,
        progress: Callable[[int, int], None] | None = None,
    ) -> list[Result]:
        """`function(shard, *arguments)` for each shard, in order."""
        from distributed import as_completed

        with self._turn(len(shards)) as futures:
            name = _name(function)
            keys = [(name, index) for index in range(len(shards))]
            futures += self.client.map(self._call(function, *arguments), shards, key=keys)
            for done, future in enumerate(as_completed(futures, loop=self.client.loop), 1):
                if future.status != "finished":
                    future.result()
                if progress:
                    progress(done, len(shards))
            return list(map(_counted, self.client.gather(futures)))

    def total(self, function: Callable[..., Result], shards: Sequence[Any], *arguments: Any) -> Result:
        """The sum of `function(shard, *arguments)`, which must not depend on the order of adding.

        While the workers stay the same, each gets the same shards, and makes one sum of them. They add those in a tree.
        """
        with self._turn(len(shards)) as futures:
            client, threads = self.client, self.client.nthreads()
            places = [each for each in sorted(threads) if each not in self._teams.busy for _ in range(threads[each])]
            # Shares are set aside for the workers that are yet to come.
            count = min(max(len(places), 1 if self.scheduler else self.workers), len(shards))
            for index, place in zip_longest(range(count), places[:count]):
                call = self._call(total_of, function, shards[index::count], *arguments)
                pinned = {"workers": [place], "allow_other_workers": True} if place else {}
                # Iterations wait on each other, so they go before work that nothing waits on.
                futures.append(client.submit(call, key=_name(function), priority=1, **pinned))
            while len(futures) > _LAST_SUMS:
                futures[:] = [
                    client.submit(add_up, *futures[first : first + _BRANCHES], pure=False, priority=2)
                    for first in range(0, len(futures), _BRANCHES)
                ]
            return _counted(add_up(*client.gather(futures)))

    @property
    def _expected(self) -> Versions | None:
        return None if self.is_local else own_versions()

    def _call(self, function: Callable[..., Any], *arguments: Any) -> Call:
        return Call(self._expected, function, *arguments)

    def _wish(self, may_use_gpus: bool) -> Wish:
        trainers = self.settings.trainers
        if self.is_local:
            return Wish(min(trainers or 1, self.workers), False, self.workers)
        cpus, gpus = self.workers, self.settings.gpus
        if self.scheduler:
            workers = first_workers(self.client)
            cpus, gpus = len(workers), len(with_gpus(workers))
        on_gpus = may_use_gpus and gpus > 0
        return Wish(min(trainers or _TRAINERS, gpus if on_gpus else cpus), on_gpus)

    @contextmanager
    def _turn(self, workers: int, gpus: bool = False, alone: bool = False) -> Iterator[list[Any]]:
        """For a call that could use this many workers. What is left in the list of futures is called off at its end."""
        step, futures = -1 if alone else 1, list[Any]()
        asked = time.perf_counter()
        with self._turns:
            self._turns.wait_for(lambda: self._users == 0 if alone else self._users >= 0)
            self._users += step
        _WAITS.get([]).append(time.perf_counter() - asked)
        try:
            with self._queue.wanting(workers, gpus) if self.client and self._queue else nullcontext():
                yield futures
        finally:
            for future in futures:
                future.release()
            with self._turns:
                self._users -= step
                self._turns.notify_all()

    def _connect(self) -> "Client":
        import dask
        from distributed import Client

        if self.scheduler:
            return _join(self.scheduler)
        # On this machine a shard stays with the worker that has it in memory. A job that starts late must find work.
        dask.config.set(_DASK_CONFIG | {"distributed.scheduler.work-stealing": not self.is_local})
        if not self.is_local:
            from tasks.job_queue import JobQueue

            self._queue = JobQueue(self.settings, self.workers)
            return self._queue.client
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


def _counted(timed: Timed) -> Any:
    _WORK.get([]).append(timed.cpu_seconds)
    return timed.result


def _name(function: Callable[..., Any]) -> str:
    return f"{getattr(function, '__name__', 'call')}-{uuid.uuid4().hex}"


def _join(scheduler: str) -> "Client":
    from distributed import Client, Security

    secure = scheduler.startswith("tls://")
    try:
        if secure and not Security().get_connection_args("client")["ssl_context"]:
            raise InputError(f"{scheduler} needs a certificate. {_TLS_ADVICE}")
    except OSError as error:
        raise InputError(f"A certificate or key cannot be read: {error}. {_TLS_ADVICE}") from None
    try:
        return Client(scheduler, set_as_default=False)
    except (OSError, ValueError, RuntimeError) as error:
        advice = "Does it accept this certificate?" if secure else "One that uses TLS has an address in tls://."
        raise InputError(f"No Dask scheduler answers at {scheduler}: {error}\n{advice}") from None
