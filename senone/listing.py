"""Naming a few of many things in a message."""

from collections.abc import Sequence

_NAMED = 20


def first_few(names: Sequence[str]) -> str:
    return " ".join(names[:_NAMED]) + " ..." * (len(names) > _NAMED)


def warn_of(names: Sequence[str], what: str) -> list[str]:
    """One warning that counts them and names the first, or none if there are none."""
    return [f"{len(names)} {what}: {first_few(names)}"] if names else []
