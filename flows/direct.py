"""The systems that go from frames to words directly, with no HMMs, graph or senone scores."""

from collections.abc import Callable
from typing import NamedTuple

from flows.dtw import wire_templates
from flows.wiring import Pending, Wiring
from senone.model import DirectKind
from tasks.direct import decode_directly


class Direct(NamedTuple):
    kind: DirectKind
    model: Pending
    features: str  # The section of the recipe that its raw features follow.
    vocabulary: Pending  # It has the word table of `Wiring.vocabulary`.


def _dtw(wiring: Wiring) -> Direct:
    model = wire_templates(wiring)
    return Direct("dtw", model, "features", model)


def _attention(wiring: Wiring) -> Direct:
    from flows.attention import wire_attention

    return Direct("attention", wire_attention(wiring), "fbank", wiring.vocabulary())


DIRECT: dict[str, Callable[[Wiring], Direct]] = {"attention": _attention, "dtw": _dtw}


def wire_direct_lattices(
    wiring: Wiring, name: str, split: str, kind: DirectKind, *, features: Pending, model: Pending, vocabulary: Pending
) -> Pending:
    return wiring.stage(
        f"decode/{name}/{split}", decode_directly, features=features, kind=kind, model=model, vocabulary=vocabulary
    )
