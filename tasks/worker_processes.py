"""Starting and ending local worker processes so that Ctrl-C is quick and quiet."""

import os
import signal
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from multiprocessing import resource_tracker
from typing import Any


@contextmanager
def deaf_to_interrupts() -> Iterator[None]:
    """Ctrl-C goes to every process of a terminal. Threads and processes started in this block never get it."""
    resource_tracker.ensure_running()  # Left to start later, it would lift the mask.
    before = signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGINT})
    try:
        yield
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, before)


def kill_workers(cluster: Any) -> None:
    """They hold nothing that is not in the workspace, and Dask would wait seconds for one that is busy."""
    for nanny in list(cluster.workers.values()):
        nanny.close_gracefully()  # Only tells it not to start the worker again.
        if pid := nanny.pid:
            with suppress(ProcessLookupError):
                os.kill(pid, signal.SIGKILL)
