"""How the cluster calls a function on a worker."""

import operator
from collections.abc import Callable, Sequence
from functools import reduce
from typing import Any, TypeVar

Result = TypeVar("Result")


def total_of(function: Callable[..., Result], shards: Sequence[Any], *arguments: Any) -> Result:
    return reduce(operator.add, (function(shard, *arguments) for shard in shards))


def call_with_threads(threads: int | None, function: Callable[..., Result], *arguments: Any) -> Result:
    """With None, the worker's own number of threads stands."""
    import torch

    before = torch.get_num_threads()
    torch.set_num_threads(threads or before)
    try:
        return function(*arguments)
    finally:
        torch.set_num_threads(before)
