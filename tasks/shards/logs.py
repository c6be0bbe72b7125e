"""Sending a worker's log records to the run that gave it the work.

This is no Dask plugin, for that would stay on a shared scheduler and kill every later worker that lacks Senone.
"""

import logging
import os
import threading
from contextlib import suppress

from distributed import Worker, get_worker

TOPIC = "senone-logs"
ANNOTATION = "senone-log"
_OUR_LOGGERS = ("senone", "storage", "tasks")

_sending: set[str] = set()  # The ids of this process's workers.
_starting = threading.Lock()


def send_logs() -> None:
    """From now on, for the worker that runs this task."""
    worker = get_worker()
    with _starting:
        if worker.id in _sending:
            return
        _sending.add(worker.id)
        handler = _Handler(worker)
        logging.captureWarnings(True)
        for name in _OUR_LOGGERS:
            logging.getLogger(name).setLevel(logging.INFO)
        for name in (*_OUR_LOGGERS, "py.warnings"):
            logging.getLogger(name).addHandler(handler)
    # A second such line shows that the worker was restarted.
    handler.send(None, logging.INFO, f"Started as process {os.getpid()}.")


class _Handler(logging.Handler):
    def __init__(self, worker: Worker) -> None:
        super().__init__()
        self.worker = worker

    def emit(self, record: logging.LogRecord) -> None:
        destination = None
        with suppress(AttributeError, KeyError):  # Outside a task.
            destination = (self.worker.state.tasks[self.worker.get_current_task()].annotations or {})[ANNOTATION]
        self.send(destination, record.levelno, self.format(record))

    def send(self, destination: str | None, level: int, text: str) -> None:
        text = f"Worker {self.worker.name}: {text}"
        self.worker.log_event(TOPIC, {"destination": destination, "level": level, "text": text})
