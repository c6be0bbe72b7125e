"""Loading code on a worker ahead of need."""

import gc
import importlib
from collections.abc import Iterable


def import_all(modules: Iterable[str]) -> None:
    for name in modules:
        importlib.import_module(name)
    gc.freeze()  # What is loaded now stays, so no collection need look at it again.
