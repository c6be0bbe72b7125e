"""The retraining flow: train on the corpus as it is today, and promote a model that is no worse than `current`."""

from collections.abc import Sequence

from prefect import flow, get_run_logger

from flows.execution import Execution, executing
from flows.recipe import DEFAULT_SYSTEMS, DEFAULT_WORKSPACE, Recipe
from flows.results import Promotion, RunResult
from flows.wiring import Wiring
from senone.features.front_end import FrontEnd
from senone.model import RESCORING_FILES, ModelCard
from senone.search.engines import choose_engine
from storage.promotion import CURRENT, current_model, promote, promotion_lock
from storage.workspace import Artifact
from tasks.decoding import decode
from tasks.features import extract_features
from tasks.incumbent import import_model, import_ngram
from tasks.job import Source
from tasks.rescoring import rescore
from tasks.scoring import score_split

_INCUMBENT_SCORE = f"score/{CURRENT}/dev"


@flow(name="retrain", persist_result=False)
def nightly(
    corpus: str = "",
    systems: Sequence[str] = DEFAULT_SYSTEMS,
    workspace: str = DEFAULT_WORKSPACE,
    workers: int | None = None,
    scheduler: str | None = None,
    force: Sequence[str] = (),
    recipe: Recipe = Recipe(),  # noqa: B008  It is immutable.
) -> RunResult:
    """Train on the corpus as it is now, and make the best model `current` if it is no worse on dev.

    Args:
        corpus: A folder with train, dev and test, and optionally lexicon.txt and lm.arpa.
        systems: The systems to train. The one with the fewest errors on dev is the candidate.
        workspace: The folder that keeps each stage's result, and the link `current`.
        workers: Worker processes. Default: one a core.
        scheduler: The address of a Dask cluster to use instead.
        force: Stages to redo although the workspace has them.
        recipe: Settings of each stage.
    """
    with executing(corpus, systems, recipe, workspace, workers, scheduler, force) as execution:
        best = min(execution.prepared.systems, key=lambda name: _error_rate(execution, f"score/{name}/dev"))
        with promotion_lock(execution.prepared.workspace):
            promotion = _challenge(execution, best)
        get_run_logger().info("%s", promotion.describe())
        return execution.result().model_copy(update={"promotion": promotion})


def _challenge(execution: Execution, system: str) -> Promotion:
    workspace, candidate = execution.prepared.workspace, execution.artifacts()[f"model/{system}"]
    error_rate, incumbent = _error_rate(execution, f"score/{system}/dev"), current_model(workspace)
    outcome = Promotion(system=system, model=workspace.root / CURRENT, promoted=False, error_rate=error_rate)
    if incumbent and incumbent.digest == candidate.digest:
        return outcome
    if incumbent:
        _wire_incumbent(execution.wiring, incumbent)
        outcome.incumbent_error_rate = _error_rate(execution, _INCUMBENT_SCORE)
        if error_rate > outcome.incumbent_error_rate:
            return outcome
    promote(workspace, candidate)
    return outcome.model_copy(update={"promoted": True})


def _error_rate(execution: Execution, stage: str) -> float:
    return execution.artifacts()[stage].summary["error_rate"]


def _wire_incumbent(wiring: Wiring, incumbent: Artifact) -> None:
    """Score it on today's dev set just as it is deployed: with its own front end, graph and weights."""
    sources, card, front_end = wiring.sources, ModelCard.load(incumbent.path), FrontEnd.load(incumbent.path).settings
    model = wiring.stage(f"import/{CURRENT}", import_model, model=Source(incumbent, incumbent.digest))
    # Named like the run's own features of that kind, so that it copies them if the settings are the same.
    kind = "fbank" if front_end.features.kind == "fbank" else "features"
    features = wiring.stage(
        f"{kind}/dev-{CURRENT}",
        extract_features,
        audio=sources.audio["dev"],
        settings=front_end.features,
        sample_rate=front_end.sample_rate,
    )
    search = card.search.model_copy(update={"engine": choose_engine(wiring.recipe.search.engine)})
    lattices = wiring.stage(
        f"decode/{CURRENT}/dev", decode, features=features, acoustic=model, graph=model, settings=search
    )
    if card.rescores:
        ngrams = {
            role: wiring.stage(f"import/{role}-ngram", import_ngram, model=model, file=file)
            for role, file in zip(("old", "new"), RESCORING_FILES, strict=True)
        }
        lattices = wiring.stage(f"decode/{CURRENT}+ngram/dev", rescore, lattices=lattices, vocabulary=model, **ngrams)
    wiring.stage(
        _INCUMBENT_SCORE,
        score_split,
        lattices=lattices,
        vocabulary=model,
        weights=model,
        transcripts=sources.text["dev"],
        shards=sources.ids["dev"],
        speakers=sources.speakers["dev"],
        settings=card.decision,
    )
