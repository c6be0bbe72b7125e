"""Showing a finished report in the Prefect UI. Every run does this, cached or not, so it only reads and posts."""

import json

from prefect.client.orchestration import get_client
from prefect.client.schemas.actions import ArtifactCreate
from prefect.utilities.context import get_task_and_flow_run_ids

from flows.report.artifacts import escape
from flows.report.stage import ARTIFACTS_FILE, PAGE_FILE
from storage.workspace import Artifact


def publish_artifacts(report: Artifact) -> None:
    """Attach the artifacts of the stage `report` to the current run."""
    artifacts = json.loads((report.path / ARTIFACTS_FILE).read_bytes())["artifacts"]
    # The workspace can move, so the page's place is not stored with the rest.
    artifacts[0]["data"] += f"\n\nThe whole report, with audio: {escape(str(report.path / PAGE_FILE))}"
    task_run, flow_run = get_task_and_flow_run_ids()
    with get_client(sync_client=True) as client:
        for artifact in artifacts:
            client.create_artifact(ArtifactCreate(**artifact, task_run_id=task_run, flow_run_id=flow_run))
