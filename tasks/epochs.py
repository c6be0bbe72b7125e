"""Running a network's training on the cluster, and following its epochs from the flow's process."""

import json
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import nullcontext, suppress
from contextvars import copy_context
from typing import Any, TypeVar

from senone.errors import StoreError
from tasks.job import Job
from tasks.shards.epochs import Progress

Result = TypeVar("Result")

_POLL_SECONDS = 0.5


def run_training(job: Job, fit: Callable[..., Result], *arguments: Any) -> tuple[Result, list[dict[str, Any]]]:
    """The result of `fit(progress, *arguments)` on all cores or on a team of workers, and the report of each epoch."""
    progress = Progress(job.scratch)
    progress.log.write_text("")
    epochs: list[dict[str, Any]] = []
    with ThreadPoolExecutor(1) as pool:
        training = pool.submit(copy_context().run, lambda: job.cluster.run_on_all_cores(fit, progress, *arguments))
        running = True
        while running:
            running = bool(wait([training], _POLL_SECONDS).not_done)
            lines: list[str] = []
            with suppress(OSError, StoreError) if running else nullcontext():  # Training may outlast an outage.
                lines = progress.log.read_text().splitlines()
            for epoch in map(json.loads, lines):
                if epoch["epoch"] <= len(epochs):  # A worker that takes over from a lost one tells of them again.
                    continue
                epochs.append(epoch)
                job.log.info("Epoch %(epoch)d: loss %(train_loss).3f, held-out accuracy %(held_out_accuracy).3f", epoch)
                job.progress(len(epochs), epoch["epochs"])
    return training.result(), epochs
