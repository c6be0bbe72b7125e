"""A stage's identity, from its code and its inputs."""

from collections.abc import Callable
from typing import Any, TypeVar

from pydantic import BaseModel

from storage.digests import code_digest
from storage.workspace import Artifact, Identity
from tasks.job import Source, Summary

Action = Callable[..., Summary]  # Called with a Job, then the stage's inputs by name.
Found = TypeVar("Found")


def identify(name: str, action: Action, inputs: dict[str, Any]) -> Identity:
    return Identity(stage=name, code=code_digest(action.__module__), inputs=map_inputs(_stand_in, inputs))


def map_inputs(change: Callable[[Any], Any], value: Any) -> Any:
    """An input may be a list or a dict of inputs."""
    if type(value) is dict:
        return {key: map_inputs(change, each) for key, each in value.items()}
    if type(value) in (list, tuple):
        return type(value)(map_inputs(change, each) for each in value)
    return change(value)


def inputs_of_type(kind: type[Found], inputs: Any) -> list[Found]:
    found: list[Any] = []
    map_inputs(found.append, inputs)
    return [each for each in found if isinstance(each, kind)]


def is_forced(stage: str, force: str) -> bool:
    """`decode` and `decode/tri` both name `decode/tri/dev`."""
    return f"{stage}/".startswith(f"{force.rstrip('/')}/")


def _stand_in(value: Any) -> Any:
    if isinstance(value, Artifact | Source):
        return value.digest
    if isinstance(value, BaseModel):
        # A new option at its default leaves old keys valid. A changed default is a change of code.
        return value.model_dump(mode="json", exclude_defaults=True)
    # A default of 15 comes back as 15.0 from a run's record or a deployment's form.
    return int(value) if isinstance(value, float) and value.is_integer() else value
