"""The deployments of `senone up`. prefect.yaml lists the same ones, for a server of the user's own."""

import shlex
from pathlib import Path
from typing import Any, NamedTuple

from prefect import Flow
from prefect.client.orchestration import SyncPrefectClient
from prefect.client.schemas.actions import DeploymentScheduleCreate, WorkPoolCreate
from prefect.client.schemas.schedules import CronSchedule
from prefect.exceptions import ObjectAlreadyExists, ObjectNotFound
from prefect.workers.process import ProcessWorker
from tzlocal import get_localzone_name

from flows.clean_up import clean_up
from flows.inbox import transcribe_folder
from flows.nightly import nightly
from flows.server.services import PYTHON_MAIN
from flows.train import train

POOL = "senone"


class Deployment(NamedTuple):
    flow: Flow[..., Any]
    name: str
    cron: str | None = None
    waits_for: str | None = None  # The schedule is paused until this is named.

    @property
    def full_name(self) -> str:
        return f"{self.flow.name}/{self.name}"

    @property
    def entrypoint(self) -> str:
        """A module's, because a file's would put its folder first on the path."""
        return f"{self.flow.fn.__module__}.{self.flow.fn.__name__}"


DEPLOYMENTS = (
    Deployment(train, "on-demand"),
    # For runs from a terminal. They take no slot of a concurrency limit, yet Prefect would free one at their end.
    Deployment(nightly, "once"),
    Deployment(nightly, "nightly", "0 2 * * *", waits_for="corpus"),
    Deployment(transcribe_folder, "new-audio", "*/10 * * * *", waits_for="folder"),
    Deployment(clean_up, "weekly", "0 12 * * 0", waits_for="corpus"),
)


def register(
    client: SyncPrefectClient, named: dict[str, Any], workspace: Path, crons: dict[str, str]
) -> dict[str, list[DeploymentScheduleCreate]]:
    """Create or update each deployment, and return its schedules. Earlier settings stay unless `named` again."""
    try:
        template = ProcessWorker.get_default_base_job_template()
        client.create_work_pool(WorkPoolCreate(name=POOL, type="process", base_job_template=template))
    except ObjectAlreadyExists:
        pass
    return {each.full_name: _register(client, each, named, workspace, crons.get(each.name)) for each in DEPLOYMENTS}


def _register(
    client: SyncPrefectClient, deployment: Deployment, named: dict[str, Any], workspace: Path, cron: str | None
) -> list[DeploymentScheduleCreate]:
    flow = deployment.flow
    try:
        earlier = client.read_deployment_by_name(deployment.full_name)
    except ObjectNotFound:
        earlier = None
    parameters = {"workspace": str(workspace)} | (earlier.parameters if earlier else {}) | named
    schedules = [
        DeploymentScheduleCreate(schedule=each.schedule, active=each.active, parameters=each.parameters, slug=each.slug)
        for each in (earlier.schedules if earlier else [])
    ]
    if timing := cron or (None if earlier else deployment.cron):
        schedule = CronSchedule(cron=timing, timezone=get_localzone_name())
        schedules = [DeploymentScheduleCreate(schedule=schedule, active=any(each.active for each in schedules))]
    if deployment.waits_for in named:
        schedules = [each.model_copy(update={"active": True}) for each in schedules]
    client.create_deployment(
        client.create_flow(flow),
        deployment.name,
        entrypoint=deployment.entrypoint,
        description=(flow.description or "").partition("\n\nArgs:")[0],
        parameters={name: value for name, value in parameters.items() if name in flow.parameters.properties},
        parameter_openapi_schema=flow.parameters.model_dump_for_openapi(),
        enforce_parameter_schema=True,
        schedules=schedules,
        paused=bool(earlier and earlier.paused),
        concurrency_limit=1 if deployment.cron else None,
        work_pool_name=POOL,
        job_variables=(earlier.job_variables or {} if earlier else {}) | {"command": shlex.join([*PYTHON_MAIN, "run"])},
        pull_steps=[],
    )
    return schedules
