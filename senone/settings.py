"""The base of every settings class."""

from typing import Any

from pydantic import BaseModel, ConfigDict

from senone.urls import WITHOUT_CREDENTIALS


def _guard_paths(schema: dict[str, Any]) -> None:
    """A path may be a URL, and a server that checks a form against this schema must not store one with credentials."""
    for field in schema["properties"].values():
        if any(each.get("format") == "path" for each in field.get("anyOf", [field])):
            field |= WITHOUT_CREDENTIALS


class Settings(BaseModel):
    """Immutable options that refuse unknown keys. The docstring under a field is its help text."""

    model_config = ConfigDict(
        frozen=True, extra="forbid", use_attribute_docstrings=True, allow_inf_nan=False, json_schema_extra=_guard_paths
    )
