"""Prefect's settings for the processes that Senone starts. Apply them before importing Prefect."""

import os

_DEFAULTS = {
    # Nothing is sent out.
    "PREFECT_SERVER_ANALYTICS_ENABLED": "false",
    "PREFECT_CLOUD_ENABLE_ORCHESTRATION_TELEMETRY": "false",
    "PREFECT_TELEMETRY_ENABLE_RESOURCE_METRICS": "false",
    "DO_NOT_TRACK": "1",
    # Logs go to the UI. The terminal has progress bars.
    "PREFECT_LOGGING_HANDLERS_CONSOLE_LEVEL": "CRITICAL",
    # A temporary server on a busy or slow machine needs longer than Prefect's 20 seconds.
    "PREFECT_SERVER_EPHEMERAL_STARTUP_TIMEOUT_SECONDS": "180",
    # The flow's own process does little arithmetic, and idle BLAS threads would spin on the workers' cores.
    "OPENBLAS_NUM_THREADS": "1",
}


def configure_prefect() -> None:
    for name, value in _DEFAULTS.items():
        os.environ.setdefault(name, value)
