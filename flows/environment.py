"""Prefect's settings for the processes that Senone starts. Apply them before importing Prefect."""

import gc
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from senone.urls import as_path

# Where `senone up` was started. A worker runs flows in a temporary folder, which is no place for relative paths.
FOLDER_VARIABLE = "SENONE_FOLDER"

_DEFAULTS = {
    # Nothing is sent out.
    "PREFECT_SERVER_ANALYTICS_ENABLED": "false",
    "PREFECT_CLOUD_ENABLE_ORCHESTRATION_TELEMETRY": "false",
    "PREFECT_TELEMETRY_ENABLE_RESOURCE_METRICS": "false",
    "DO_NOT_TRACK": "1",
    # Logs go to the UI. The terminal has progress bars.
    "PREFECT_LOGGING_HANDLERS_CONSOLE_LEVEL": "CRITICAL",
    # The flow's own process does little arithmetic, and idle BLAS threads would spin on the workers' cores.
    "OPENBLAS_NUM_THREADS": "1",
}


def configure_prefect() -> None:
    for name, value in _DEFAULTS.items():
        os.environ.setdefault(name, value)


def prefect_home() -> Path:
    return Path(os.environ.get("PREFECT_HOME") or "~/.prefect").expanduser().resolve()


def state_folder() -> Path:
    """Senone's notes about the Prefect database lie beside it."""
    folder = prefect_home() / "senone"
    folder.mkdir(parents=True, exist_ok=True)
    return folder


def locate(path: str) -> Path:
    """A flow's parameter as an absolute path, or a URL."""
    on_worker = "PREFECT__FLOW_RUN_ID" in os.environ
    base = Path(os.environ.get(FOLDER_VARIABLE) or Path.home()) if on_worker else Path.cwd()
    place = as_path(path.strip()).expanduser()
    return (place if place.is_absolute() else base / place).resolve()


@contextmanager
def loading() -> Iterator[None]:
    """Imports make a million objects that live for ever. Searching them for garbage takes a quarter of the time."""
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()
        gc.enable()
