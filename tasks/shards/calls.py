"""How the cluster calls a function on a worker."""

import operator
import pickle
from collections.abc import Callable, Sequence
from functools import reduce
from typing import Any, TypeVar

import cloudpickle

from tasks.shards.admission import Versions, admit

Result = TypeVar("Result")


class Call:
    """A function with its last arguments, packed for the way to a worker.

    The scheduler need not look inside, no log shows what is there, and the worker's code is checked before it is used.
    """

    def __init__(self, expected: Versions | None, function: Callable[..., Any], *arguments: Any) -> None:
        self._expected, self._packed = expected, cloudpickle.dumps((function, arguments))

    def __call__(self, *first: Any) -> Any:
        from tasks.shards.logs import send_logs

        send_logs()
        if self._expected:
            admit(self._expected)
        function, arguments = pickle.loads(self._packed)
        return function(*first, *arguments)


def total_of(function: Callable[..., Result], shards: Sequence[Any], *arguments: Any) -> Result:
    return reduce(operator.add, (function(shard, *arguments) for shard in shards))


def add_up(*parts: Result) -> Result:
    return reduce(operator.add, parts)
