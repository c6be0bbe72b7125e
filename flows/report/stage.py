"""The stage `report`."""

import json
from typing import Any

from flows.report.artifacts import render_artifacts
from flows.report.content import Run, write_sections
from flows.report.page import render_page
from senone.files import copy_file
from storage.workspace import Artifact
from tasks.insight import SUSPECTS_FILE
from tasks.job import Job, Source, Summary

FORMAT_VERSION = 1
PAGE_FILE, ARTIFACTS_FILE = "report.html", "artifacts.json"


def write_report(
    job: Job, systems: list[str], corpus: Source[dict[str, Any]], problems: Source[list[str]], **stages: Artifact
) -> Summary:
    """Only formats what `stages` found, so it needs no worker."""
    sections = write_sections(Run(systems, corpus.value, problems.value, stages))
    (job.folder / PAGE_FILE).write_text(render_page(sections), encoding="utf-8")
    artifacts = {"format_version": FORMAT_VERSION, "artifacts": render_artifacts(sections)}
    (job.folder / ARTIFACTS_FILE).write_text(json.dumps(artifacts))
    if "suspects" in stages:
        copy_file(stages["suspects"].path / SUSPECTS_FILE, job.folder / SUSPECTS_FILE)
    return {}
