"""What a worker keeps in memory between calls. All of it can be made again from the workspace."""

import threading
from collections import OrderedDict
from collections.abc import Callable, Hashable
from typing import Any, TypeVar

import numpy as np

Value = TypeVar("Value", bound=tuple[Any, ...])

BUDGET_BYTES = 2_000_000_000

_kept: OrderedDict[Hashable, tuple[Hashable, Any, int]] = OrderedDict()
_lock = threading.Lock()


def remember(place: Hashable, version: Hashable, make: Callable[[], Value]) -> Value:
    """The tuple of arrays that `make` gives. Each place holds one version, such as a shard under one front end.

    When the budget is spent, the newest entry gives way. Passes visit the shards in a cycle, so dropping the oldest
    would drop each one just before its turn.
    """
    with _lock:
        held = _kept.pop(place, None)
    if held is None or held[0] != version:
        del held
        value = make()
        held = (version, value, sum(array.nbytes for array in value if isinstance(array, np.ndarray)))
    with _lock:
        while _kept and held[2] + sum(size for _, _, size in _kept.values()) > BUDGET_BYTES:
            _kept.popitem()
        _kept[place] = held
    return held[1]


def forget_all() -> None:
    with _lock:
        _kept.clear()
