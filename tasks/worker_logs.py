"""Receiving the workers' log records. Prefect knows nothing of plain Dask futures, so they would reach no UI."""

import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import Context, copy_context
from logging import Logger, LoggerAdapter
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from distributed import Client

Log = Logger | LoggerAdapter

# Each stage's log. One stays after its stage ends, because its last records may still be on their way.
_logs: dict[str | None, tuple[Log, Context]] = {}
_unclaimed: list[dict[str, Any]] = []  # From before the run had a log.


def forward_logs(client: "Client") -> None:
    from tasks.shards.logs import TOPIC

    client.subscribe_topic(TOPIC, lambda event: _write(event[1]))


@contextmanager
def receiving(log: Log) -> Iterator[None]:
    """For the length of a run. Records that belong to no stage go to this log."""
    _logs[None] = log, copy_context()
    while _unclaimed:
        _write(_unclaimed.pop(0))
    try:
        yield
    finally:
        _logs.clear()


@contextmanager
def logging_to(log: Log) -> Iterator[None]:
    """What the work submitted in this block logs goes to this log."""
    import dask

    from tasks.shards.logs import ANNOTATION

    destination = uuid.uuid4().hex
    _logs[destination] = log, copy_context()
    with dask.annotate(**{ANNOTATION: destination}):
        yield


def log_to_run(level: int, text: str) -> None:
    """For news of the cluster itself, from any thread."""
    _write({"destination": None, "level": level, "text": text})


def _write(record: dict[str, Any]) -> None:
    """On a shared cluster, other runs' records come too, and have no log here."""
    if found := _logs.get(record["destination"]):
        log, context = found
        context.copy().run(log.log, record["level"], "%s", record["text"])
    elif record["destination"] is None:
        _unclaimed.append(record)
