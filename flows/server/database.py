"""Keeping Prefect's records in PostgreSQL. The address is remembered, and the password is never part of it."""

import asyncio
import os
from contextlib import suppress
from urllib.parse import parse_qs, urlsplit

from flows.environment import state_folder
from senone.errors import InputError
from senone.files import write_atomically

_URL_VARIABLES = ("PREFECT_SERVER_DATABASE_CONNECTION_URL", "PREFECT_API_DATABASE_CONNECTION_URL")
_SECRET_VARIABLES = (*_URL_VARIABLES, "PGPASSWORD", "PREFECT_SERVER_DATABASE_PASSWORD", "PREFECT_API_DATABASE_PASSWORD")
_FORM = "postgresql://USER@HOST:PORT/NAME"
_PASSWORDS = "Put the password in ~/.pgpass or PGPASSWORD."


def choose_database(url: str) -> None:
    """For every later server of this Prefect home. No message repeats the `url`, which might hold a password."""
    if url == "sqlite":
        (state_folder() / "database.url").unlink(missing_ok=True)
        return
    try:
        parts = urlsplit(url.strip())
        is_address = parts.scheme.partition("+")[0] in ("postgresql", "postgres") and parts.port != 0 and parts.hostname
    except ValueError:
        is_address = None
    if not is_address:
        raise InputError(f"--database takes {_FORM}, or sqlite. {_PASSWORDS}")
    if parts.password is not None or "password" in parse_qs(parts.query):
        raise InputError(f"--database has a password, which every user of this machine can see. {_PASSWORDS}")
    if parts.query or parts.fragment:
        raise InputError(f"--database takes {_FORM} and no options. Those go in variables such as PGSSLMODE.")
    url = parts._replace(scheme="postgresql").geturl()
    _check(url)
    write_atomically(state_folder() / "database.url", url)


def check_database() -> None:
    if url := _chosen():
        _check(url)


def use_database() -> None:
    """In the server's process. Prefect's driver finds the password by itself."""
    if url := _chosen():
        os.environ.update(dict.fromkeys(_URL_VARIABLES, url.replace("postgresql", "postgresql+asyncpg", 1)))


def forget_secrets() -> None:
    """In the worker's process, whose environment every run and every job of a queue inherits."""
    for name in _SECRET_VARIABLES:
        os.environ.pop(name, None)


def _chosen() -> str | None:
    with suppress(FileNotFoundError):
        return (state_folder() / "database.url").read_text()
    return None


def _check(url: str) -> None:
    import asyncpg

    async def connect() -> None:
        await (await asyncpg.connect(url, timeout=20)).close()

    try:
        asyncio.run(connect())
    except (OSError, asyncpg.PostgresError, asyncpg.InterfaceError) as error:
        raise InputError(
            f"Cannot use the database {url}: {str(error) or 'it does not answer'}\n"
            f"{_PASSWORDS} `senone up --database sqlite` goes back to a local file."
        ) from None
