"""The processes that Senone starts: `python -P -m flows.server.main ROLE ...`.

All but `run` watch their standard input, which the parent holds open. It closes however the parent ends.
"""

import os
import runpy
import signal
import socket
import sys
import threading
from collections.abc import Callable, Collection
from contextlib import suppress
from typing import Any

from flows.environment import configure_prefect, loading, state_folder
from flows.server.database import forget_secrets, use_database

HOST = "127.0.0.1"
_GRACE_SECONDS = 8

_SERVER_DEFAULTS = {
    # By default each state of each task is a transaction of its own.
    "PREFECT_SERVER_SERVICES_TASK_RUN_RECORDER_BATCH_SIZE": "1000",
    "PREFECT_SERVER_SERVICES_TASK_RUN_RECORDER_FLUSH_INTERVAL": "1",
    "PREFECT_SERVER_SERVICES_EVENT_PERSISTER_BATCH_SIZE": "500",
    # By default a restarted server forgets which runs hold a deployment's slot, and they then end themselves.
    "PREFECT_SERVER_CONCURRENCY_LEASE_STORAGE": "prefect.server.concurrency.lease_storage.filesystem",
    "PREFECT_SERVER_UI_SHOW_PROMOTIONAL_CONTENT": "false",
}


def serve(descriptor: str, kind: str) -> None:
    """Serve on a socket that the parent has bound. A `temporary` server has no UI and schedules nothing."""
    listener = socket.socket(fileno=int(descriptor))
    port, temporary = listener.getsockname()[1], kind == "temporary"
    os.environ.update(_SERVER_DEFAULTS | os.environ)
    os.environ["PREFECT_SERVER_UI_API_URL"] = f"http://{HOST}:{port}/api"
    # Prefect's default lets any web page that the user opens create a deployment, and so run a command.
    origins = f"http://{HOST}:{port}", f"http://localhost:{port}"
    os.environ["PREFECT_SERVER_API_CORS_ALLOWED_ORIGINS"] = ",".join(origins)
    use_database()
    if temporary:
        os.environ.update(PREFECT_SERVER_UI_ENABLED="false", PREFECT_SERVER_REGISTER_BLOCKS_ON_START="false")
    with loading():
        import uvicorn
        from filelock import FileLock
        from prefect.server.api.server import create_app
        from starlette.middleware.trustedhost import TrustedHostMiddleware

        app = create_app(ephemeral=temporary, final=True)
    app.add_middleware(TrustedHostMiddleware, allowed_hosts=[HOST, "localhost"])
    app.add_middleware(_refusing_other_pages, origins)

    class Server(uvicorn.Server):
        async def startup(self, sockets: list[socket.socket] | None = None) -> None:
            with FileLock(state_folder() / "migration.lock"):  # Two servers must not both set up a new database.
                await super().startup(sockets)

    Server(uvicorn.Config(app, log_level="error", timeout_graceful_shutdown=2)).run([listener])
    os._exit(0)


def _refusing_other_pages(app: Callable[..., Any], origins: Collection[str]) -> Callable[..., Any]:
    """CORS does not cover WebSockets, and those of the API tell every event. Only browsers name an origin."""

    async def guarded(scope: dict[str, Any], receive: Any, send: Any) -> None:
        origin = dict(scope["headers"]).get(b"origin") if scope["type"] == "websocket" else None
        if origin is None or origin.decode("latin-1") in origins:
            await app(scope, receive, send)
        else:
            await send({"type": "websocket.close", "code": 1008})

    return guarded


def work(pool: str) -> None:
    forget_secrets()
    os.environ.setdefault("PREFECT_WORKER_QUERY_SECONDS", "2")
    sys.argv = ["prefect", "worker", "start", "--pool", pool, "--type", "process", "--install-policy", "never"]
    runpy.run_module("prefect", run_name="__main__")


def run() -> None:
    """A deployed flow run. With Prefect's engine as the main module, every Dask worker would import Prefect."""
    del sys.argv[1:]
    runpy.run_module("prefect.engine", run_name="__main__")


def watch() -> None:
    """Outlive a flow run, and tell its server if it was killed. A run that ends in good order kills this first."""
    sys.stdin.buffer.read()
    from flows.server.orphans import crash_orphans

    crash_orphans()
    os._exit(0)


def _end_with_parent() -> None:
    while os.read(sys.stdin.fileno(), 1):
        pass
    import psutil

    family = psutil.Process().children(recursive=True)
    for process in family:
        with suppress(psutil.Error):
            process.terminate()
    for process in psutil.wait_procs(family, _GRACE_SECONDS / 2)[1]:
        with suppress(psutil.Error):
            process.kill()
    os.kill(os.getpid(), signal.SIGTERM)
    threading.Event().wait(_GRACE_SECONDS / 2 if sys.argv[1] == "worker" else _GRACE_SECONDS)
    os.killpg(0, signal.SIGKILL)


if __name__ == "__main__":
    configure_prefect()
    role, *arguments = sys.argv[1:]
    if role in ("server", "worker"):
        os.environ["PREFECT_LOGGING_HANDLERS_CONSOLE_LEVEL"] = "WARNING"  # Their console is a log file.
        threading.Thread(target=_end_with_parent, daemon=True).start()
    {"server": serve, "worker": work, "run": run, "watch": watch}[role](*arguments)  # type: ignore[operator]
