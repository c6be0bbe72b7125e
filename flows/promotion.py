"""Whether a run's best model takes the place of the promoted one."""

from collections.abc import Callable
from pathlib import Path

from flows.decoding import LanguageModels, wire_lattices, wire_score, wire_union
from flows.direct import wire_direct_lattices
from flows.results import Promotion
from flows.wiring import Pending, Wiring
from senone.front_end import FrontEnd
from senone.model import RESCORING_FILES, ModelCard, member_folder
from storage.promotion import CURRENT, current_model, promote
from storage.workspace import Artifact, Workspace
from tasks.features import extract_features
from tasks.incumbent import error_rate_on, fair_utterances, import_model, import_ngram
from tasks.job import Source


def challenge(
    wiring: Wiring, finished: Callable[[], dict[str, Artifact]], workspace: Workspace, system: str
) -> Promotion:
    """Promote the system if it is no worse. `finished` waits for the stages that have been wired."""
    candidate, score = finished()[f"model/{system}"], finished()[f"score/{system}/dev"]
    incumbent, error_rate = current_model(workspace), score.summary["error_rate"]
    outcome = Promotion(system=system, model=workspace.root / CURRENT, promoted=False, error_rate=error_rate)
    if incumbent and incumbent.digest == candidate.digest:
        return outcome
    if incumbent:
        dev = [recording for shard in wiring.sources.audio["dev"].value for recording in shard]
        fair = fair_utterances(dev, [candidate.path, incumbent.path])
        outcome.utterances_left_out = len(dev) - len(fair)
        if fair:
            _wire_incumbent(wiring, incumbent)
            outcome.error_rate = error_rate_on(score, fair)
            outcome.incumbent_error_rate = error_rate_on(finished()[f"score/{CURRENT}/dev"], fair)
            if outcome.error_rate > outcome.incumbent_error_rate:
                return outcome
    promote(workspace, candidate)
    return outcome.model_copy(update={"promoted": True})


def _wire_incumbent(wiring: Wiring, incumbent: Artifact) -> None:
    """Score it on today's dev set just as it is deployed: with its own front ends, graphs and weights."""
    card, source = ModelCard.load(incumbent.path), Source(incumbent, incumbent.digest)
    model = wiring.stage(f"import/{CURRENT}", import_model, model=source, folder=".")
    language: LanguageModels = {"neural": model} if card.rnnlm else {}
    if card.rescores:
        for role, file in zip(("old", "new"), RESCORING_FILES, strict=True):
            language[role] = wiring.stage(f"import/{role}-ngram", import_ngram, model=model, file=file)
    members, found = {}, {}
    for member in card.members:
        name, folder = f"{CURRENT}-{member}", member_folder(member)
        members[member] = wiring.stage(f"import/{name}", import_model, model=source, folder=folder)
        found[member] = _wire_search(wiring, name, incumbent.path / folder, members[member], language)
    if members:
        lattices = wire_union(wiring, CURRENT, "dev", found, members, model)
    else:
        lattices = _wire_search(wiring, CURRENT, incumbent.path, model, language)
    wire_score(wiring, CURRENT, "dev", lattices, model, model, card.decision)


def _wire_search(wiring: Wiring, name: str, folder: Path, model: Pending, language: LanguageModels) -> Pending:
    front_end = FrontEnd.load(folder).settings
    # Named like the run's own features of that kind, so that it copies them if the settings are the same.
    features = wiring.stage(
        f"{'fbank' if front_end.features.kind == 'fbank' else 'features'}/dev-{name}",
        extract_features,
        audio=wiring.sources.audio["dev"],
        settings=front_end.features,
        sample_rate=front_end.sample_rate,
    )
    card = ModelCard.load(folder)
    if card.direct:
        return wire_direct_lattices(wiring, name, "dev", card.direct, features=features, model=model, vocabulary=model)
    parts = dict.fromkeys(("acoustic", "graph", "vocabulary"), model)
    return wire_lattices(wiring, name, "dev", features=features, **parts, search=card.search, language=language)
