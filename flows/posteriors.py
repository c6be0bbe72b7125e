"""The stages of the systems on speech attributes: `tandem`, `crf` and their variants."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

from flows.wiring import Acoustics, Pending, Wiring
from senone.attributes.detectors import Form
from senone.attributes.extras import file_of_extra
from senone.attributes.table import ARPABET, read_table
from senone.errors import InputError
from storage.digests import digest_of, file_digest
from tasks.attributes import choose_inputs, extract_posteriors, train_attributes
from tasks.crf import train_crf
from tasks.job import Source
from tasks.sources import plain
from tasks.tandem import train_tandem

PITCHED = "pitched"  # The recipe's filter banks, with pitch.

# The inputs that Morris and Fosler-Lussier compare. Each model gets those alone: no deltas, no transition features.
INPUTS: dict[str, dict[str, Any]] = {
    "phones": {"inputs": "phones", "components": None},
    "phonological": {"inputs": "phonological", "components": None},
    "combined": {"inputs": "combined", "components": None},
    "top39": {"inputs": "combined", "components": 39},
}


def _tandem(wiring: Wiring, name: str, teacher: Acoustics, **changes: Any) -> Acoustics:
    settings = wiring.recipe.tandem.model_copy(update=changes)
    posteriors = _posteriors(wiring, teacher, "fbank", settings.outputs)
    choice = {"inputs": settings.inputs, "pca": True, "components": settings.components}
    model = wiring.stage(
        f"train/{name}",
        train_tandem,
        posteriors=posteriors,
        inputs=wiring.stage(f"inputs/{name}", choose_inputs, posteriors=posteriors, **choice),
        lexicon=wiring.lexicon(),
        alignments=teacher.model,
        settings=settings,
    )
    return Acoustics(model, "fbank", name, model)


def _crf(wiring: Wiring, name: str, teacher: Acoustics, **changes: Any) -> Acoustics:
    recipe, settings = wiring.recipe, wiring.recipe.crf.model_copy(update=changes)
    if recipe.mono.states < 2:
        raise InputError(f"{name} learns phones of two frames or more, so mono.states must be at least 2.")
    features = PITCHED if "pitch" in settings.extras and not recipe.fbank.pitch else "fbank"
    pca = settings.components is not None
    posteriors = _posteriors(wiring, teacher, features, recipe.tandem.outputs if pca else "raw", settings.extras)
    choice = {"inputs": settings.inputs, "pca": pca, "components": settings.components}
    model = wiring.stage(
        f"train/{name}",
        train_crf,
        posteriors=posteriors,
        inputs=wiring.stage(f"inputs/{name}", choose_inputs, posteriors=posteriors, **choice),
        alignments=teacher.model,
        settings=settings,
    )
    return Acoustics(model, features, name, model)


def _posteriors(wiring: Wiring, teacher: Acoustics, features: str, form: Form, extras: Sequence[str] = ()) -> Pending:
    settings, inputs = wiring.recipe.attributes, wiring.training_inputs(features)
    attributes = wiring.stage(
        "train/attributes",
        train_attributes,
        **wiring.training_inputs("fbank"),
        alignments=teacher.model,
        table=plain(read_table(settings.table or ARPABET)),  # So the key follows what it says, not how it was saved.
        settings=settings.model_copy(update={"table": None}),
    )
    return wiring.stage(
        f"posteriors/{form}" + "-extras" * bool(extras),
        extract_posteriors,
        features=inputs["features"],
        normaliser=inputs["normaliser"],
        attributes=attributes,
        form=form,
        extras=_with_their_code(sorted(set(extras))),
    )


def _with_their_code(extras: list[str]) -> Source[list[str]]:
    return Source(extras, digest_of({name: file_digest(file_of_extra(name)) for name in extras}))


SYSTEMS: dict[str, Callable[[Wiring, str, Acoustics], Acoustics]] = {
    "tandem": _tandem,
    "crf": _crf,
    **{f"tandem-{name}": partial(_tandem, **changes, delta_order=0) for name, changes in INPUTS.items()},
    **{f"crf-{name}": partial(_crf, **changes, transitions=False) for name, changes in INPUTS.items()},
    "crf-transitions": partial(_crf, **INPUTS["combined"], transitions=True),
}
