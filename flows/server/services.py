"""Child processes that are started again when they die, and never outlive their parent."""

import errno
import http.client
import os
import signal
import socket
import subprocess
import sys
import threading
import time
from collections.abc import Sequence
from contextlib import suppress
from typing import Self

from flows.environment import state_folder
from flows.server.database import check_database
from flows.server.main import HOST
from senone.errors import InputError

# -P keeps the current folder, with any tasks.py or flows.py of the user's, off the path.
PYTHON_MAIN = [sys.executable, "-P", "-m", "flows.server.main"]
_RESTARTS = 3  # In a row, each soon after the last.
_STEADY_SECONDS = 60
_STOP_SECONDS = 15
_LOG_BYTES = 5_000_000


class Service:
    def __init__(self, role: str, *arguments: str, descriptors: Sequence[int] = ()) -> None:
        self.role, self.log = role, state_folder() / f"{role}.log"
        self.failed = threading.Event()
        self._arguments, self._descriptors = arguments, descriptors
        self._stopping, self._changing = False, threading.Lock()
        if self.log.exists() and self.log.stat().st_size > _LOG_BYTES:
            self.log.unlink(missing_ok=True)
        self._process = self._start()
        threading.Thread(target=self._supervise, daemon=True).start()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        with self._changing:
            self._stopping = True
        assert self._process.stdin
        self._process.stdin.close()
        with suppress(subprocess.TimeoutExpired):
            self._process.wait(_STOP_SECONDS)
        self._kill()

    def check(self) -> None:
        if self.failed.is_set():
            raise InputError(f"The Prefect {self.role} keeps stopping. Its log is {self.log}.")

    def _start(self) -> subprocess.Popen[bytes]:
        # In a process group of its own, so that Ctrl-C leaves it running until the parent has no more use for it.
        with self.log.open("ab") as log:
            return subprocess.Popen(
                [*PYTHON_MAIN, self.role, *self._arguments],
                stdin=subprocess.PIPE,
                stdout=log,
                stderr=log,
                pass_fds=self._descriptors,
                start_new_session=True,
            )

    def _kill(self) -> None:
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(self._process.pid, signal.SIGKILL)
        self._process.wait()

    def _supervise(self) -> None:
        restarts = 0
        while True:
            started = time.monotonic()
            self._process.wait()
            restarts = restarts + 1 if time.monotonic() - started < _STEADY_SECONDS else 1
            with self._changing:
                if self._stopping:
                    return
                self._kill()
                if restarts > _RESTARTS:
                    self._give_up()
                    return
                self._process = self._start()

    def _give_up(self) -> None:
        self.failed.set()


class Server(Service):
    """This process holds the socket. So the port cannot be lost, and requests wait while the server restarts."""

    def __init__(self, port: int = 0, temporary: bool = False) -> None:
        check_database()
        try:
            self._listener = socket.create_server((HOST, port), backlog=1024)
        except OSError as error:
            why = "is in use" if error.errno == errno.EADDRINUSE else f"cannot be opened: {error.strerror}"
            raise InputError(f"Port {port} {why}. Choose another with --port.") from None
        self.port = self._listener.getsockname()[1]
        self.url = f"http://{HOST}:{self.port}"
        descriptor = self._listener.fileno()
        super().__init__("server", str(descriptor), "temporary" if temporary else "full", descriptors=[descriptor])

    def __exit__(self, *details: object) -> None:
        super().__exit__(*details)
        self._listener.close()

    def wait_until_ready(self) -> None:
        while True:
            self.check()
            connection = http.client.HTTPConnection(HOST, self.port, timeout=300)
            try:
                connection.request("GET", "/api/health")
                connection.getresponse()
                return
            except OSError:
                time.sleep(0.1)
            finally:
                connection.close()

    def _give_up(self) -> None:
        super()._give_up()
        self._listener.close()
