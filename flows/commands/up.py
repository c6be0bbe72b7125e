"""`senone up`."""

import os
import signal
import time
from contextlib import suppress
from pathlib import Path
from typing import Annotated, Any

from typer import Option

from flows.commands.training import WORKSPACE, RecipeOption, SetOption, SystemsOption, WorkersOption, read_choices
from flows.environment import FOLDER_VARIABLE, loading
from senone.errors import InputError
from senone.urls import as_path

_CHECK_SECONDS = 2


def up(
    port: Annotated[int, Option(min=0, max=65535, help="On 127.0.0.1. With 0, any that is free.")] = 4200,
    corpus: Annotated[Path | None, Option(help="Retrain on this every night, and clean up every week.")] = None,
    inbox: Annotated[Path | None, Option(help="Transcribe what is new in this folder every ten minutes.")] = None,
    model: Annotated[Path | None, Option(help="The model for the inbox.", show_default="the promoted one")] = None,
    cron: Annotated[str | None, Option(help="When to retrain, in local time.", show_default="0 2 * * *")] = None,
    systems: SystemsOption = None,
    recipe: RecipeOption = None,
    assignments: SetOption = None,
    workspace: Annotated[Path | None, Option(help="The deployments' workspace.", show_default=str(WORKSPACE))] = None,
    workers: WorkersOption = None,
    database: Annotated[
        str | None,
        Option(metavar="URL", help="Prefect's: postgresql://USER@HOST/NAME with no password, or sqlite."),
    ] = None,
) -> None:
    """Start the Prefect server, UI and worker, and register the deployments. What you name here is remembered."""
    from flows.server.connect import announced_server
    from flows.server.database import choose_database

    if url := announced_server():
        raise InputError(f"Senone is already up at {url}. Stop it first, or change its deployments in the UI.")
    choices = read_choices(systems, recipe, assignments)
    paths = {"corpus": corpus, "folder": inbox, "model": model, "workspace": workspace}
    named: dict[str, Any] = {name: str(as_path(path).expanduser().absolute()) for name, path in paths.items() if path}
    for name in named.keys() - {"workspace"}:
        if not as_path(named[name]).exists():
            raise InputError(f"{paths[name]} does not exist.")
    named |= {"workers": workers} if workers else {}
    named |= {"systems": choices["systems"]} if systems else {}
    named |= {"recipe": choices["recipe"].model_dump(mode="json")} if recipe or assignments else {}
    if database:
        choose_database(database)
    for each in (signal.SIGINT, signal.SIGTERM):
        signal.signal(each, signal.default_int_handler)
    with suppress(KeyboardInterrupt):
        _serve(port, named, cron)


def _serve(port: int, named: dict[str, Any], cron: str | None) -> None:
    from flows.server.connect import announcing, use_server
    from flows.server.services import Server, Service

    with Server(port) as server, announcing(server.url):
        print("Starting Prefect.", flush=True)
        use_server(f"{server.url}/api")
        os.environ[FOLDER_VARIABLE] = str(Path.cwd())
        with loading():
            import httpx
            from prefect.client.orchestration import get_client
            from prefect.client.schemas.schedules import CronSchedule

            from flows.server.deployments import POOL, register
            from flows.server.orphans import crash_orphans
        try:
            CronSchedule(cron=cron or "0 0 * * *")
        except ValueError:
            raise InputError(
                f"--cron {cron!r}: give minute, hour, day, month and weekday, such as '0 2 * * *'."
            ) from None
        server.wait_until_ready()
        crash_orphans()
        with get_client(sync_client=True) as client:
            schedules = register(client, named, WORKSPACE.absolute(), {"nightly": cron} if cron else {})
        try:
            with Service("worker", POOL) as worker:
                for name, each in schedules.items():
                    times = [
                        f"{getattr(one.schedule, 'cron', 'scheduled')}{'' if one.active else ' (paused)'}"
                        for one in each
                    ]
                    print(f"  {name:<22}{', '.join(times)}".rstrip())
                print(f"Senone is up at {server.url}\nCtrl-C stops it.", flush=True)
                while True:
                    time.sleep(_CHECK_SECONDS)
                    server.check()
                    worker.check()
                    with suppress(httpx.HTTPError):
                        crash_orphans()
        finally:
            with suppress(httpx.HTTPError):
                crash_orphans()
