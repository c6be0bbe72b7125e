"""Running a flow in this process, as a run that the UI can retry."""

from contextlib import suppress
from typing import Any
from uuid import UUID

import httpx
from prefect import Flow
from prefect.client.orchestration import SyncPrefectClient
from prefect.client.schemas.objects import FlowRun
from prefect.context import SyncClientContext
from prefect.events.worker import EventsWorker
from prefect.exceptions import Abort, CancelledRun, ObjectNotFound, TerminationSignal
from prefect.flow_engine import run_flow
from prefect.logging.handlers import APILogWorker
from prefect.states import Cancelled, Pending
from prefect.utilities.urls import url_for
from rich.console import Console

from flows.nightly import nightly
from flows.results import RunResult
from flows.server.orphans import crash_orphans
from flows.train import train
from senone.errors import InputError
from tasks.pipeline import StageError

_FLOWS: dict[str, tuple[Flow[..., RunResult], str]] = {
    train.name: (train, "on-demand"),
    nightly.name: (nightly, "once"),
}
_DRAIN_SECONDS = 10


def run_here(name: str, parameters: dict[str, Any], run_id: str | None, console: Console | None) -> RunResult:
    """With a console, say where the run can be watched."""
    flow, deployment = _FLOWS[name]
    try:
        with SyncClientContext.get_or_create() as context:
            crash_orphans()
            run = _pending_run(context.client, flow, deployment, parameters, run_id)
            if console and (url := url_for(run)):
                console.print(f"Watch {run.name} at {url}")
            try:
                return run_flow(flow, run, parameters)  # type: ignore[return-value]
            except (CancelledRun, Abort):
                context.client.set_flow_run_state(run.id, Cancelled(), force=True)
                raise InputError("The run was cancelled. `senone retry` resumes it.") from None
    except TerminationSignal:
        raise KeyboardInterrupt from None
    except StageError as error:
        raise InputError(f"{error}\nWhat was finished is kept. `senone retry` resumes there.") from None
    except httpx.HTTPError as error:
        raise InputError(f"The Prefect server failed: {error!r}\nWhat was finished is kept.") from None
    except RuntimeError as error:
        if not isinstance(error.__cause__, httpx.HTTPError):
            raise
        raise InputError(f"{error}. Check PREFECT_API_URL and your Prefect profile.") from None
    finally:
        # Stages and logs are sent in the background, and must arrive before a temporary server stops.
        for worker in (EventsWorker, APILogWorker):
            with suppress(TimeoutError):
                worker.drain_all(timeout=_DRAIN_SECONDS)


def _pending_run(
    client: SyncPrefectClient,
    flow: Flow[..., RunResult],
    deployment: str,
    parameters: dict[str, Any],
    run_id: str | None,
) -> FlowRun:
    """Workers take only scheduled runs. Belonging to the deployment is what gives a run its Retry button."""
    values = flow.serialize_parameters(parameters)
    if run_id:
        with suppress(ObjectNotFound):
            client.update_flow_run(UUID(run_id), parameters=values)
            client.set_flow_run_state(UUID(run_id), Pending(), force=True)
            return client.read_flow_run(UUID(run_id))
    with suppress(ObjectNotFound):
        known = client.read_deployment_by_name(f"{flow.name}/{deployment}")
        return client.create_flow_run_from_deployment(known.id, parameters=values, state=Pending())
    return client.create_flow_run(flow, parameters=values, state=Pending())
