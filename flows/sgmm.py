"""The stages of `sgmm`."""

from pathlib import Path

from flows.wiring import Acoustics, Wiring
from senone.errors import InputError
from senone.front_end import FrontEnd, FrontEndSettings
from senone.model import ModelCard, member_folder
from senone.sgmm.scorer import BACKGROUND, DESCRIPTION_FILE, SHARED_FILE, Sgmm
from senone.sgmm.settings import SgmmSettings
from senone.transcription.loading import reading_model
from storage.digests import digest_of, file_digest
from tasks.job import Source
from tasks.sgmm import borrow_shared, train_background, train_guide, train_sgmm

# The shared part means nothing without the front end that it was trained on.
_BORROWED_FILES = ("front_end.json", "front_end.safetensors", f"{BACKGROUND}.safetensors", SHARED_FILE)


def wire_sgmm(wiring: Wiring, sat: Acoustics) -> Acoustics:
    settings, inputs = wiring.recipe.sgmm, wiring.training_inputs(sat.features)
    speech = {"features": inputs["features"], "lexicon": inputs["lexicon"]}

    def only(*names: str) -> SgmmSettings:
        """A stage's key holds the settings that it reads, and never the path."""
        return SgmmSettings(**settings.model_dump(include=set(names)))

    borrowed = None
    if settings.shared:
        borrowed = wiring.stages.get("train/sgmm-shared") or wiring.stage(
            "train/sgmm-shared", borrow_shared, files=_read_shared(wiring, settings.shared), **speech, sat=sat.model
        )
    guide = wiring.stage(
        "train/sgmm-guide",
        train_guide,
        **inputs,
        previous=borrowed or sat.model,
        sat=wiring.recipe.sat,
        settings=only("senones"),
    )
    speech |= {"guide": guide, "borrowed": borrowed}
    selection = only("gaussians", "selected", "selection_beam")
    background = wiring.stage("train/sgmm-background", train_background, **speech, settings=selection)
    own = settings.model_copy(update={"shared": None})
    model = wiring.stage("train/sgmm", train_sgmm, **speech, background=background, settings=own)
    return Acoustics(model, sat.features, "sgmm", guide)


def _read_shared(wiring: Wiring, folder: Path) -> Source[tuple[Path, list[str]]]:
    """The files that `sgmm.shared` lends, once it is clear that they suit this run."""
    try:
        card = ModelCard.load(folder)
        folder = folder / member_folder("sgmm") if "sgmm" in card.members else folder
        if not (folder / DESCRIPTION_FILE).exists():
            raise InputError(f"{folder} is a {card.system} model, and only an sgmm model has a shared part.")
        with reading_model(folder):
            Sgmm.load(folder)
            theirs = FrontEnd.load(folder).settings
            digests = {name: file_digest(folder / name) for name in _BORROWED_FILES}
        _check_features(wiring, folder, theirs)
    except InputError as error:
        raise InputError(f"Recipe key sgmm.shared: {error}") from None
    return Source((folder, list(_BORROWED_FILES)), digest_of(digests))


def _check_features(wiring: Wiring, folder: Path, theirs: FrontEndSettings) -> None:
    ours = wiring.recipe.features.model_dump()
    wanted = {f"features.{name}": value for name, value in theirs.features if value != ours[name]}
    if theirs.sample_rate != wiring.corpus.sample_rate:
        wanted["corpus.sample_rate"] = theirs.sample_rate
    if wanted:
        options = " ".join(f"--set {key}={'null' if value is None else value}" for key, value in wanted.items())
        raise InputError(f"{folder} was trained on other features than this run's. To use its own, add {options}")
