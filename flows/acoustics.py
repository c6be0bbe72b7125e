"""The systems' acoustic models: each a chain of stages that ends in a trained one."""

from collections.abc import Callable
from functools import partial

from flows.names import DEEP, section_of
from flows.networks import wire_network
from flows.posteriors import SYSTEMS as POSTERIOR_SYSTEMS
from flows.refinement import CRITERIA, check_refinable, wire_refinement
from flows.sgmm import wire_sgmm
from flows.wiring import Acoustics, Wiring
from tasks.gmm import train_gmm


def _gmm(wiring: Wiring, name: str, after: str | None) -> Acoustics:
    previous = after and wire_acoustics(wiring, after).model
    inputs = wiring.training_inputs("features")
    model = wiring.stage(f"train/{name}", train_gmm, **inputs, previous=previous, settings=getattr(wiring.recipe, name))
    return Acoustics(model, "features", name, model)


def _neural(wiring: Wiring, name: str) -> Acoustics:
    teacher = wiring.recipe.alignments or getattr(wiring.recipe, section_of(name)).teacher
    return wire_network(wiring, name, wire_acoustics(wiring, teacher))


def _sgmm(wiring: Wiring, _name: str) -> Acoustics:
    return wire_sgmm(wiring, wire_acoustics(wiring, "sat"))


def _on_posteriors(wiring: Wiring, name: str) -> Acoustics:
    return POSTERIOR_SYSTEMS[name](wiring, name, wire_acoustics(wiring, wiring.recipe.alignments or "tri"))


SYSTEMS: dict[str, Callable[[Wiring, str], Acoustics]] = {
    "mono": partial(_gmm, after=None),
    "tri": partial(_gmm, after="mono"),
    "lda": partial(_gmm, after="tri"),
    "sat": partial(_gmm, after="lda"),
    "sgmm": _sgmm,
    **dict.fromkeys(("dnn", "cnn", "tdnn", "lstm", "blstm", "chain", DEEP), _neural),
    **dict.fromkeys(POSTERIOR_SYSTEMS, _on_posteriors),
}


def system_names() -> list[str]:
    """Every name that `wire_acoustics` takes."""
    return [*SYSTEMS, *(f"{name}+{criterion}" for name in SYSTEMS for criterion in CRITERIA)]


def wire_acoustics(wiring: Wiring, name: str) -> Acoustics:
    base, _, criterion = name.partition("+")
    if not criterion:
        return SYSTEMS[name](wiring, name)
    check_refinable(wiring.recipe, base, criterion)
    return wire_refinement(wiring, base, wire_acoustics(wiring, base), criterion)
