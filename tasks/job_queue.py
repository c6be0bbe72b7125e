"""Workers from Slurm or SGE, as many as there is work for.

Dask's own scaling goes by the time that waiting tasks should take. A pass of training is one task for each worker that
is there, and a network's is one task a rank, so it would ask for too few. Here each call says how many it can use.
"""

import asyncio
import logging
import socket
import subprocess
import tempfile
import threading
import time
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from itertools import count
from pathlib import Path
from typing import Any

from distributed import Client, LocalCluster, Security

from senone.errors import InputError
from tasks.cluster_settings import ClusterSettings
from tasks.job_scripts import CREDENTIALS, LISTINGS, make_job
from tasks.teams import present
from tasks.worker_logs import log_to_run

_TICK_SECONDS = 1
_LISTING_SECONDS = 10  # Between questions to the queue, which others use too.
_IDLE_SECONDS = 60  # A worker is kept this long after it was last wanted.
_FAILURES = 3  # In a row, with no worker there, and the run stops.


@dataclass
class _Pool:
    """The jobs of one kind: with a GPU, or without."""

    most: int
    wanted: int = 0
    peaks: deque[tuple[float, int]] = field(default_factory=deque)  # When each recent call ended, and `wanted` then.
    jobs: dict[str, Any] = field(default_factory=dict)
    failures: int = 0
    fault: str = ""  # The last one.
    paused_until: float = 0

    def target(self) -> int:
        while self.peaks and time.monotonic() - self.peaks[0][0] > _IDLE_SECONDS:
            self.peaks.popleft()
        return min(max([self.wanted, *(wanted for _, wanted in self.peaks)]), self.most)


class JobQueue:
    """A scheduler in this process, which speaks only TLS and only to those who have this run's key."""

    def __init__(self, settings: ClusterSettings, most: int) -> None:
        self._settings, self._pools = settings, {False: _Pool(most), True: _Pool(settings.gpus)}
        self._numbers, self._joined, self._listed = count(), set[str](), 0.0
        self._changing, self._closing = threading.Lock(), threading.Event()
        self.error: Exception | None = None
        security = Security.temporary()
        try:
            parent = Path(settings.folder).expanduser().absolute()
            parent.mkdir(parents=True, exist_ok=True)
            self.folder = Path(tempfile.mkdtemp(prefix=time.strftime("%Y%m%d-%H%M%S-"), dir=parent))
        except OSError as error:
            raise InputError(f"cluster.folder: cannot write in {settings.folder}: {error.strerror}.") from None
        try:
            host = None if settings.interface else socket.gethostbyname(socket.gethostname())
            self._scheduler = LocalCluster(
                n_workers=0,
                host=host,
                interface=settings.interface,
                security=security,
                dashboard_address="127.0.0.1:0",
                scheduler_kwargs={"dashboard": False},
                silence_logs=logging.CRITICAL,
            )
        except (OSError, RuntimeError) as error:
            raise InputError(f"Cannot listen for the jobs: {error}\nSet cluster.interface.") from None
        (self.folder / CREDENTIALS).touch(0o600)
        (self.folder / CREDENTIALS).write_text(security.tls_worker_key + security.tls_worker_cert)
        self.client = Client(self._scheduler, set_as_default=False)
        self._thread = threading.Thread(target=self._manage, daemon=True)
        self._thread.start()

    @contextmanager
    def wanting(self, workers: int, gpus: bool = False) -> Iterator[None]:
        pool = self._pools[gpus]
        with self._changing:
            pool.wanted += workers
        try:
            yield
        except Exception:
            if self.error:
                raise self.error from None
            raise
        finally:
            with self._changing:
                pool.peaks.append((time.monotonic(), pool.wanted))
                pool.wanted -= workers

    def close(self) -> None:
        self._closing.set()
        self._thread.join()

    def _manage(self) -> None:
        try:
            while not self._closing.wait(_TICK_SECONDS):
                names = {worker["name"]: address for address, worker in present(self.client).items()}
                self._forget_ended(names)
                for gpu, pool in self._pools.items():
                    self._resize(pool, gpu, names)
        except Exception as error:
            self.error = error
        finally:
            self.client.close()  # Which wakes whoever waits for a worker.
            for pool in self._pools.values():
                for job in pool.jobs.values():
                    _cancel(job)
            self._scheduler.close()
            (self.folder / CREDENTIALS).unlink(missing_ok=True)

    def _forget_ended(self, names: dict[str, str]) -> None:
        self._joined |= names.keys()
        absent = [(pool, name) for pool in self._pools.values() for name in pool.jobs if name not in names]
        queued = self._queued() if absent else None
        for pool, name in absent:
            if name in self._joined:
                _cancel(pool.jobs.pop(name))
                pool.failures = 0
            elif queued is not None and pool.jobs[name].job_id not in queued:
                self._failed(
                    pool,
                    f"The job {pool.jobs.pop(name).job_id} ended before its worker came. See {self.folder / name}.log. "
                    f"The nodes must see that folder and this Python, and reach {self._scheduler.scheduler_address} "
                    "(cluster.interface).",
                )

    def _queued(self) -> set[str] | None:
        """The numbers of this user's jobs, if it is time to ask and the queue answers."""
        if time.monotonic() - self._listed > _LISTING_SECONDS:
            self._listed = time.monotonic()
            with suppress(OSError, subprocess.SubprocessError):
                command = LISTINGS[str(self._settings.manager)]
                listing = subprocess.run(command, capture_output=True, text=True, check=True, timeout=60).stdout
                return {line.split()[0] for line in listing.splitlines() if line.strip()}
        return None

    def _resize(self, pool: _Pool, gpu: bool, names: dict[str, str]) -> None:
        with self._changing:
            target = pool.target()
        if pool.jobs.keys() & names.keys():
            pool.failures = 0
        elif pool.failures >= _FAILURES:
            raise InputError(pool.fault)
        before = len(pool.jobs)
        while len(pool.jobs) < target and time.monotonic() > pool.paused_until and not self._closing.is_set():
            name = f"{'gpu' if gpu else 'job'}-{next(self._numbers)}"
            job = make_job(self._settings, self._scheduler.scheduler_address, self.folder, name, gpu)
            try:
                asyncio.run(job.start())
                pool.jobs[name] = job
            except FileNotFoundError:
                raise InputError(
                    f"cluster.manager is {self._settings.manager}, but {job.submit_command} is not on the PATH."
                ) from None
            except RuntimeError as error:  # A limit on this user's jobs, perhaps: those that it took will do.
                self._failed(pool, f"{job.submit_command} refused a job: {str(error).partition('stderr:')[2].strip()}")
        if len(pool.jobs) > target:
            working = {address for address, tasks in self.client.processing().items() if tasks}
            spare = sorted((name for name in pool.jobs if names.get(name) not in working), key=names.__contains__)
            leaving = spare[: len(pool.jobs) - target]
            if addresses := [names[name] for name in leaving if name in names]:
                self.client.retire_workers(addresses)
            for name in leaving:
                _cancel(pool.jobs.pop(name))
        if len(pool.jobs) != before:
            log_to_run(logging.INFO, f"Jobs{' with a GPU' * gpu}: {len(pool.jobs)}. Their logs are in {self.folder}.")

    def _failed(self, pool: _Pool, fault: str) -> None:
        log_to_run(logging.WARNING, fault)
        pool.failures, pool.fault = pool.failures + 1, fault
        pool.paused_until = time.monotonic() + (_IDLE_SECONDS if pool.jobs else _TICK_SECONDS)


def _cancel(job: Any) -> None:
    asyncio.run(job.close())
