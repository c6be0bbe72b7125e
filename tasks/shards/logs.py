"""Sending a worker's log records to the run that gave it the work."""

import logging
import os
from contextlib import suppress

from distributed import Worker, WorkerPlugin

TOPIC = "senone-logs"
ANNOTATION = "senone-log"
_OUR_LOGGERS = ("senone", "storage", "tasks")


class LogSender(WorkerPlugin):
    name = TOPIC

    def setup(self, worker: Worker) -> None:
        self.handler = _Handler(worker)
        logging.captureWarnings(True)
        for name in _OUR_LOGGERS:
            logging.getLogger(name).setLevel(logging.INFO)
        for name in (*_OUR_LOGGERS, "py.warnings"):
            logging.getLogger(name).addHandler(self.handler)
        self.introduced = False

    def transition(self, *_: object, **__: object) -> None:
        """By its first task, a run is sure to be listening. A second such line shows that the worker was restarted."""
        if not self.introduced:
            self.introduced = True
            logging.getLogger(__name__).info("Started as process %d.", os.getpid())

    def teardown(self, worker: Worker) -> None:
        for name in (*_OUR_LOGGERS, "py.warnings"):
            logging.getLogger(name).removeHandler(self.handler)


class _Handler(logging.Handler):
    def __init__(self, worker: Worker) -> None:
        super().__init__()
        self.worker = worker

    def emit(self, record: logging.LogRecord) -> None:
        destination = None
        with suppress(AttributeError, KeyError):  # Outside a task.
            destination = (self.worker.state.tasks[self.worker.get_current_task()].annotations or {})[ANNOTATION]
        text = f"Worker {self.worker.name}: {self.format(record)}"
        self.worker.log_event(TOPIC, {"destination": destination, "level": record.levelno, "text": text})
