"""How the cluster calls a function on a worker."""

import operator
import pickle
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import reduce
from typing import Any, TypeVar

import cloudpickle

from tasks.shards.admission import Versions, admit

Result = TypeVar("Result")


@dataclass(frozen=True)
class Timed:
    result: Any
    cpu_seconds: float

    def __add__(self, other: "Timed") -> "Timed":
        return Timed(self.result + other.result, self.cpu_seconds + other.cpu_seconds)


class Call:
    """A function with its last arguments, packed for the way to a worker.

    The scheduler need not look inside, no log shows what is there, and the worker's code is checked before it is used.
    """

    clock = staticmethod(time.thread_time)  # A worker's other threads may have other stages' shards.

    def __init__(self, expected: Versions | None, function: Callable[..., Any], *arguments: Any) -> None:
        self._expected, self._packed = expected, cloudpickle.dumps((function, arguments))

    def __call__(self, *first: Any) -> Timed:
        from tasks.shards.logs import send_logs

        send_logs()
        if self._expected:
            admit(self._expected)
        function, arguments = pickle.loads(self._packed)
        started = self.clock()
        return Timed(function(*first, *arguments), self.clock() - started)


class ThreadedCall(Call):
    """Of a function that has threads of its own."""

    clock = staticmethod(time.process_time)


def total_of(function: Callable[..., Result], shards: Sequence[Any], *arguments: Any) -> Result:
    return reduce(operator.add, (function(shard, *arguments) for shard in shards))


def add_up(*parts: Result) -> Result:
    return reduce(operator.add, parts)
