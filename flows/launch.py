"""Running a flow from the command line: check the input, find a server, show progress, and leave nothing behind."""

import sys
import threading
from contextlib import ExitStack, closing, suppress
from typing import Any

from rich.console import Console

from flows.environment import loading
from flows.preparation import prepare
from flows.results import RunResult
from flows.server.connect import connected
from flows.terminal import ProgressBars
from senone.search.engines import choose_engine
from tasks.cluster import Cluster
from tasks.shards.imports import import_all


def launch(flow: str, parameters: dict[str, Any], console: Console, run_id: str | None = None) -> RunResult:
    """Run the flow `train` or `retrain`, or with `run_id` try that run again."""
    recipe, force = parameters["recipe"], parameters.get("force", ())
    with ExitStack() as stack:
        cluster = stack.enter_context(closing(Cluster(parameters["workers"], parameters["scheduler"], recipe.cluster)))
        for text in cluster.check():
            console.print(f"Warning: {text}")
        corpus, systems, workspace = parameters["corpus"], parameters["systems"], parameters["workspace"]
        prepared = prepare(corpus, systems, recipe, workspace, force, cluster)
        has_work = not all(step.cached for step in prepared.plan())
        if recipe.search.engine == "auto" and choose_engine("auto") == "native":
            console.print("k2 is not installed, so the native engine will decode.")
        temporary = stack.enter_context(connected())
        stack.callback(cluster.close)  # Before the server stops.
        bars = stack.enter_context(ProgressBars(console))
        if temporary:
            bars.advanced("starting Prefect", 0, 0)
        with loading():
            from flows.execution import HEAD_START, HeadStart
            from flows.server.client import run_here
        if has_work and cluster.is_local:
            threading.Thread(target=_warm_up, args=(cluster,), daemon=True).start()
        if temporary:
            temporary.wait_until_ready()
            bars.remove("starting Prefect")
        HEAD_START.set(HeadStart(prepared, cluster, bars))
        return run_here(flow, parameters, run_id, None if temporary else console)


def _warm_up(cluster: Cluster) -> None:
    """Start the workers, and have them import what the stages need. A stage will meet and report any fault."""
    modules = [name for name in sys.modules.copy() if name.startswith("tasks.shards.")]
    with suppress(Exception):
        cluster.client.run(import_all, modules)
