"""The stages of a neural system."""

from flows.names import section_of
from flows.wiring import Acoustics, Pending, Wiring
from senone.errors import InputError
from senone.neural.settings import BestSettings, ChainSettings, FrameRateSettings, NeuralSettings
from tasks.ivectors import add_ivectors, train_ivectors
from tasks.neural import grow_low_rate_tree, realign, train_neural


def wire_network(wiring: Wiring, name: str, teacher: Acoustics) -> Acoustics:
    """The network of the system `name`, which learns the alignments of `teacher`."""
    recipe, settings = wiring.recipe, getattr(wiring.recipe, section_of(name))
    if settings.layout(1).convolutional and recipe.fbank.kind != "fbank":
        remedy = f", or set {section_of(name)}.convolutional=false" if isinstance(settings, ChainSettings) else ""
        raise InputError(
            f"{name} convolves over frequency, so it needs filter banks. Leave fbank.kind as it is{remedy}."
        )
    alignments = hmm = teacher.model
    inputs, graph, low_rate, model = wiring.training_inputs("fbank"), teacher.graph, None, None
    if isinstance(settings, BestSettings):
        settings = settings.model_copy(update={"partners": BestSettings().partners})  # They do not change the network.
    features, lexicon = inputs["features"], inputs["lexicon"]
    if not isinstance(settings, FrameRateSettings):
        graph, cepstra = "low_rate", wiring.features("features", "train")
        hmm = low_rate = wiring.stage(
            "tree/low_rate",
            grow_low_rate_tree,
            features=cepstra,
            lexicon=lexicon,
            alignments=alignments,
            settings=recipe.low_rate,
        )
    for done in range(settings.realignments + 1):
        if model is not None:
            alignments = wiring.stage(
                f"align/{name}-{done}", realign, features=features, lexicon=lexicon, acoustic=model
            )
        model = wiring.stage(
            f"train/{name}-{done}" if done else f"train/{name}",
            train_neural,
            copies=[wiring.features("fbank", "train", speed) for speed in settings.speeds],
            normaliser=_front_end(wiring, settings),
            lexicon=lexicon,
            alignments=alignments,
            settings=settings.model_copy(update={"realignments": 0}),
            low_rate=low_rate,
            initial=model,
        )
    if isinstance(settings, FrameRateSettings) and settings.targets == "phones":
        graph, hmm = name, model
    return Acoustics(model, "fbank", graph, hmm)


def _front_end(wiring: Wiring, settings: NeuralSettings) -> Pending:
    """All networks with i-vectors share one extractor."""
    inputs, estimate = wiring.training_inputs("fbank"), settings.ivectors
    if estimate == "none":
        return inputs["normaliser"]
    extractor = wiring.stage("ivectors", train_ivectors, features=inputs["features"], settings=wiring.recipe.ivectors)
    return wiring.stage(
        f"front_end/{estimate}", add_ivectors, normaliser=inputs["normaliser"], extractor=extractor, estimate=estimate
    )
