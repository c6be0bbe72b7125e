"""What a system costs: its size, the time to train it and its speed."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

from storage.workspace import Artifact

_TRAINING = ("train/", "tree/", "align/", "ivectors")
_SCORING = ("tune/", "score/")  # Two systems may get the same files from these, and so the same digest.


class Costs(NamedTuple):
    parameters: int
    training_seconds: float  # CPU time, with the systems that it learns from, but not the features.
    real_time_factor: float  # Seconds of one core for a second of test speech, without rescoring.

    def cells(self) -> list[str]:
        """For a table."""
        size, seconds = self.parameters, self.training_seconds
        return [
            f"{size / 1e6:.1f}M" if size >= 1e6 else f"{size / 1e3:.0f}k" if size >= 1e3 else str(size),
            f"{seconds / 3600:.1f} h" if seconds >= 1e4 else f"{seconds:.0f} s",
            f"{self.real_time_factor:.3f}",
        ]


def costs_of(system: str, stages: Mapping[str, Artifact]) -> Costs:
    members = stages[f"tune/{system}"].summary.get("shares") or [system]
    trained = filter(None, (stages.get(f"train/{each.partition('+')[0]}") for each in members))
    used = _ancestors(f"model/{system}", stages)
    return Costs(
        sum(each.summary.get("parameters", 0) for each in trained),
        round(sum(stages[name].cost for name in used if name.startswith(_TRAINING)), 2),
        stages[f"decode/{system}/test"].summary["real_time_factor"],
    )


def _ancestors(last: str, stages: Mapping[str, Artifact]) -> set[str]:
    """A stage's identity names its inputs by their digests."""
    names = defaultdict(list)  # A stage that changes nothing has the digest of the one before it.
    for name, each in stages.items():
        if not name.startswith(_SCORING):
            names[each.digest].append(name)
    found, waiting = set[str](), [last]
    while waiting:
        if (name := waiting.pop()) not in found:
            found.add(name)
            waiting += [each for text in _texts(stages[name].identity.inputs) for each in names[text]]
    return found


def _texts(value: Any) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict | list):
        for each in value.values() if isinstance(value, dict) else value:
            yield from _texts(each)
