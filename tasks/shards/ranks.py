"""A worker's part in training a network."""

import logging
import os
import time
from collections.abc import Callable
from typing import Any, NamedTuple

import psutil
from distributed import Worker, get_worker
from distributed.utils import sync

_POLL_SECONDS = 0.05
_BROKEN = "broken"  # A key in the team's store.


class Place(NamedTuple):
    team: str  # New for each attempt.
    rank: int
    size: int
    threads: int
    has_gpu: bool  # The worker has declared one of its own.


def call_as_rank(place: Place, function: Callable[..., Any], *arguments: Any) -> list[Any]:
    """A list of the result, which is empty unless this is the leader and the team held to the end."""
    import torch

    from senone.neural.team import Dismissed, Team, TeamBrokenError, playing_in

    worker, before = get_worker(), torch.get_num_threads()
    task = worker.state.tasks[worker.get_current_task()]

    def check() -> None:
        """Dask cannot interrupt a task, and this one might hold the worker for days after its run has ended."""
        if task.state != "executing":
            raise TeamBrokenError("The training was called off.")

    gpus = torch.cuda.device_count() if place.size > 1 and not place.has_gpu else 0
    if gpus:
        torch.cuda.set_device(place.rank % gpus)
    _listen_beside(worker)
    store = _store(worker, place.team, check) if place.size > 1 else None
    torch.set_num_threads(place.threads)
    try:
        with playing_in(Team(place.rank, place.size, store, place.has_gpu or gpus >= place.size, check)):
            return [function(*arguments)]
    except Dismissed:
        return []
    except TeamBrokenError as error:
        logging.getLogger(__name__).warning("Stopped training: %s", error)
        if store is not None and task.state == "executing":  # Others may be waiting to meet this rank.
            store.set(_BROKEN, b"yes")
        return []
    finally:
        torch.set_num_threads(before)


def _listen_beside(worker: Worker) -> None:
    """On the worker's own interface, where torch would go by the host name. Beyond loopback, a user's choice stands."""
    choose = os.environ.__setitem__ if worker.ip == "127.0.0.1" else os.environ.setdefault
    for interface, addresses in psutil.net_if_addrs().items():
        if any(each.address == worker.ip for each in addresses):
            choose("GLOO_SOCKET_IFNAME", interface)
            choose("NCCL_SOCKET_IFNAME", f"={interface}")


def _store(worker: Worker, team: str, check: Callable[[], None]) -> Any:
    """Ranks leave their addresses with the scheduler. Torch's own store would listen on every interface."""
    from torch.distributed import Store

    from senone.neural.team import TeamBrokenError

    def look_up(key: str) -> bytes | None:
        return sync(worker.loop, worker.scheduler.get_metadata, keys=[team, key], default=None)

    class SchedulerStore(Store):
        def set(self, key: str, value: Any) -> None:
            sync(worker.loop, worker.scheduler.set_metadata, keys=[team, key], value=value)

        def get(self, key: str) -> bytes:
            while (value := look_up(key)) is None:
                check()
                if look_up(_BROKEN):
                    raise TeamBrokenError("Another rank gave up.")
                time.sleep(_POLL_SECONDS)
            return bytes(value)

        def wait(self, keys: list[str], timeout: Any = None) -> None:
            for key in keys:
                self.get(key)

        def check(self, keys: list[str]) -> bool:
            return all(look_up(key) is not None for key in keys)

    return SchedulerStore()
