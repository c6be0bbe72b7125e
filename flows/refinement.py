"""The stages of a system that sequence training makes from another, such as `sat+bmmi`."""

from typing import Any

from flows.names import section_of
from flows.recipe import Recipe
from flows.wiring import Acoustics, Wiring
from senone.errors import InputError
from senone.gmm.settings import GmmSettings
from senone.neural.settings import NeuralSettings, SubsampledSettings
from tasks.identity import Action
from tasks.neural import realign
from tasks.sequence import find_denominators, make_unigram_graph, refine_gmm, refine_neural

CRITERIA = ("bmmi", "smbr")


def _settings_of(recipe: Recipe, name: str) -> Any:
    """A variant, such as `tandem-phones`, has those of its system."""
    return getattr(recipe, section_of(name.partition("-")[0]))


def check_refinable(recipe: Recipe, name: str, criterion: str) -> None:
    own = _settings_of(recipe, name)
    if not isinstance(own, GmmSettings | NeuralSettings):
        raise InputError(
            f"There is no {name}+{criterion}: sequence training refines only GMMs and hybrid networks, so use {name}."
        )
    if isinstance(own, SubsampledSettings) and own.objective == "lf_mmi":
        raise InputError(
            f"{name}+{criterion} would refine a network that was trained frame by frame, but {name} is trained on "
            f"sequences already, by lattice-free MMI. Use {name} as it is, or set "
            f"{section_of(name)}.objective=cross_entropy."
        )


def wire_refinement(wiring: Wiring, name: str, base: Acoustics, criterion: str) -> Acoustics:
    """The system `name`, refined by one of the criteria. They share its lattices, and its HMMs stay as they are."""
    own, settings, lexicon = _settings_of(wiring.recipe, name), wiring.recipe.sequence, wiring.lexicon()
    inputs = {"features": wiring.features(base.features, "train"), "lexicon": lexicon, "acoustic": base.model}
    refine: Action
    options: dict[str, object]
    if isinstance(own, GmmSettings):
        alignments = base.model
        refine, options = refine_gmm, {"settings": settings.gmm}
    else:
        alignments = wiring.stage(f"align/{name}", realign, **inputs)
        noise = {"augmentation": own.augmentation, "dropout": own.dropout}
        refine, options = refine_neural, {"settings": settings.network, **noise}
    graph = wiring.stage(f"unigram_graph/{base.graph}", make_unigram_graph, acoustic=base.hmm, lexicon=lexicon)
    lattices = wiring.stage(
        f"denominators/{name}",
        find_denominators,
        **inputs,
        alignments=alignments,
        graph=graph,
        settings=settings.lattices,
    )
    boost = settings.boost if criterion == "bmmi" else 0
    model = wiring.stage(
        f"train/{name}+{criterion}", refine, **inputs, lattices=lattices, criterion=criterion, boost=boost, **options
    )
    return base._replace(model=model)
