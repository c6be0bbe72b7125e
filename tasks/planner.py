"""What a run would do, and why, without doing it."""

import json
from collections.abc import Collection
from typing import Any, Literal

from pydantic import BaseModel

from storage.digests import code_digest
from storage.workspace import MANIFEST, SCRATCH, Artifact, Identity, Workspace
from tasks.identity import Action, identify, inputs_of_type, is_forced
from tasks.job import Source

NEW = "not run before"


class Step(BaseModel):
    name: str
    # A stage `follows` one that runs: it runs too, unless that stage's result turns out as it was.
    action: Literal["cached", "run", "follows"]
    reasons: list[str] = []

    @property
    def cached(self) -> bool:
        return self.action == "cached"


class Planner:
    """Takes a pipeline's place. A stage that would have to run stands for its artifact with its Step."""

    def __init__(self, workspace: Workspace, force: Collection[str] = ()) -> None:
        self.workspace, self.force = workspace, force
        self.steps: list[Step] = []

    def stage(self, name: str, action: Action, **inputs: Any) -> Artifact | Step:
        awaited = inputs_of_type(Step, inputs)
        if any(is_forced(name, each) for each in self.force):
            step = Step(name=name, action="run", reasons=["forced"])
        elif awaited:
            known = {key: value for key, value in inputs.items() if not inputs_of_type(Step, value)}
            changes = self._changes(name, action, known, inputs)
            inherited = dict.fromkeys(cause for each in awaited for cause in _causes(each))
            step = Step(name=name, action="run" if changes else "follows", reasons=changes or list(inherited))
        elif artifact := self.workspace.find(identity := identify(name, action, inputs)):
            self.steps.append(Step(name=name, action="cached"))
            return artifact
        else:
            reasons = self._mishap(identity) or self._changes(name, action, inputs, inputs) or ["its result is gone"]
            step = Step(name=name, action="run", reasons=reasons)
        self.steps.append(step)
        return step

    def _mishap(self, identity: Identity) -> list[str]:
        folder = self.workspace.folder(identity)
        if (folder / MANIFEST).exists():
            return ["its files are missing or damaged"]
        return ["did not finish, and will resume"] if (folder / SCRATCH).is_dir() else []

    def _changes(self, name: str, action: Action, known: dict[str, Any], inputs: dict[str, Any]) -> list[str]:
        """How the known inputs differ from those of the stage's most similar result, the newest among equals."""
        now = json.loads(identify(name, action, known).model_dump_json())["inputs"]
        candidates = []
        for earlier in self.workspace.artifacts(name):
            if earlier.identity.stage == name:
                before = earlier.identity.inputs
                changes = [] if earlier.identity.code == code_digest(action.__module__) else ["code changed"]
                for key in known:
                    changes += _describe(key, inputs[key], before.get(key), now[key])
                candidates.append(changes + [f"{key} removed" for key in before.keys() - inputs.keys()])
        return min(candidates, key=len, default=[NEW])


def _causes(step: Step) -> list[str]:
    return step.reasons if step.action == "follows" else [f"after {step.name}"]


def _describe(key: str, value: Any, before: Any, now: Any) -> list[str]:
    if before == now:
        return []
    if value is None or any(inputs_of_type(kind, value) for kind in (Artifact, Source)):
        return [f"{key} {'added' if before is None else 'removed' if now is None else 'changed'}"]
    prefix = "" if key == "settings" else key
    return [
        f"{name} changed from {old} to {new}"
        for name, (old, new) in differences(before, now, prefix, "its default").items()
    ]


def differences(first: Any, second: Any, prefix: str = "", absent: Any = None) -> dict[str, tuple[Any, Any]]:
    """Both values of each dotted key that differs between two nested dicts."""
    if isinstance(first, dict) or isinstance(second, dict):
        one, other = (each if isinstance(each, dict) else {} for each in (first, second))
        found: dict[str, tuple[Any, Any]] = {}
        for key in one | other:
            found |= differences(one.get(key, absent), other.get(key, absent), f"{prefix}.{key}".lstrip("."), absent)
        return found
    return {} if first == second else {prefix: (first, second)}
