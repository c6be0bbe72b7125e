"""Speech science on arrays and typed records. `Recognizer` is the public API."""

from importlib import import_module
from typing import Any


def __getattr__(name: str) -> Any:
    # On demand, so that importing one small module of this package does not load them all.
    if name == "Recognizer":
        return import_module("senone.recognizer").Recognizer
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
