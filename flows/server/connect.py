"""Finding a Prefect server for a command, or starting one. All of this has to happen before Prefect is imported."""

import os
import socket
import sys
import tomllib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from urllib.parse import urlsplit

from filelock import FileLock

from flows.environment import prefect_home, state_folder
from flows.server.main import HOST
from flows.server.services import Server
from senone.errors import InputError
from senone.files import write_atomically
from storage.locks import is_held

_API_URL = "PREFECT_API_URL"


@contextmanager
def connected() -> Iterator[Server | None]:
    """Yields the temporary server, still starting, if one was needed. It has the database that `senone up` has."""
    if url := find_server():
        use_server(url)
        yield None
    else:
        with Server(temporary=True) as server:
            use_server(f"{server.url}/api")
            yield server


def find_server() -> str | None:
    """The API that the environment names, else that of `senone up`, else that of the active Prefect profile."""
    if url := os.environ.get(_API_URL):
        if _is_down(url):
            raise InputError(f"{_API_URL} is {url}, but no server is there. Start it, or unset the variable.")
        return url
    if url := announced_server():
        return f"{url}/api"
    if (url := _profile_url()) and _is_down(url):
        print(f"Your Prefect profile names {url}, but no server is there. Using a temporary one.", file=sys.stderr)
        return None
    return url


def use_server(url: str) -> None:
    os.environ[_API_URL] = url
    for name in ("NO_PROXY", "no_proxy"):
        os.environ[name] = ",".join(filter(None, [os.environ.get(name) or os.environ.get(name.swapcase()), HOST]))


def announced_server() -> str | None:
    with suppress(FileNotFoundError):
        if is_held(state_folder() / "up.lock"):
            return (state_folder() / "up.url").read_text()
    return None


@contextmanager
def announcing(url: str) -> Iterator[None]:
    write_atomically(state_folder() / "up.url", url)
    with FileLock(state_folder() / "up.lock"):
        yield


def _profile_url() -> str | None:
    path = Path(os.environ.get("PREFECT_PROFILES_PATH") or prefect_home() / "profiles.toml").expanduser()
    try:
        profiles = tomllib.loads(path.read_text(encoding="utf-8"))
        return profiles["profiles"][os.environ.get("PREFECT_PROFILE") or profiles["active"]][_API_URL] or None
    except (OSError, ValueError, KeyError):
        return None


def _is_down(url: str) -> bool:
    """Only asked of this machine: a server elsewhere may be behind a proxy."""
    try:
        address = urlsplit(url)
        if address.hostname in (HOST, "localhost"):
            socket.create_connection((address.hostname, address.port or address.scheme), timeout=10).close()  # type: ignore[arg-type]
    except (OSError, ValueError):
        return True
    return address.hostname is None
