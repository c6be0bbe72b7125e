"""From a model to lattices and scores, for the systems of a run and for the promoted model alike."""

from flows.names import NGRAM, RNNLM
from flows.wiring import Pending, Wiring
from senone.lattice.settings import DecisionSettings
from senone.search.engines import choose_engine
from senone.search.settings import SearchSettings
from tasks.combination import combine_lattices
from tasks.decoding import decode
from tasks.rescoring import rescore
from tasks.scoring import score_split, tune_weights

SCORED_SPLITS = ("dev", "test")

LanguageModels = dict[str, Pending]  # Nothing for a first pass; else `old`, `new` and perhaps `neural`, for `rescore`.


def wire_lattices(
    wiring: Wiring,
    base: str,
    split: str,
    *,
    features: Pending,
    acoustic: Pending,
    graph: Pending,
    vocabulary: Pending,
    search: SearchSettings,
    language: LanguageModels,
) -> Pending:
    """The stage `decode/BASE/SPLIT`, and the one that rescores it if there is `language` for that."""
    search = search.model_copy(update={"engine": choose_engine(wiring.recipe.search.engine)})
    lattices = wiring.stage(
        f"decode/{base}/{split}", decode, features=features, acoustic=acoustic, graph=graph, settings=search
    )
    if not language:
        return lattices
    name = base + (RNNLM if "neural" in language else NGRAM)
    return wiring.stage(f"decode/{name}/{split}", rescore, lattices=lattices, vocabulary=vocabulary, **language)


def wire_union(
    wiring: Wiring, name: str, split: str, lattices: dict[str, Pending], weights: dict[str, Pending], shares: Pending
) -> Pending:
    """The lattices of a combination, from those of its members."""
    return wiring.stage(f"decode/{name}/{split}", combine_lattices, lattices=lattices, weights=weights, shares=shares)


def references(wiring: Wiring, split: str) -> dict[str, Pending]:
    return {"transcripts": wiring.sources.text[split], "shards": wiring.sources.ids[split]}


def wire_weights(wiring: Wiring, name: str, dev_lattices: Pending) -> Pending:
    return wiring.stage(
        f"tune/{name}",
        tune_weights,
        lattices=dev_lattices,
        vocabulary=wiring.vocabulary(),
        **references(wiring, "dev"),
        search_weight=wiring.recipe.search.lm_weight,
    )


def wire_scores(
    wiring: Wiring, name: str, lattices: dict[str, Pending], weights: Pending, decision: DecisionSettings
) -> dict[str, Pending]:
    """For each split's lattices, in the run's own words."""
    vocabulary = wiring.vocabulary()
    return {
        split: wire_score(wiring, name, split, each, vocabulary, weights, decision) for split, each in lattices.items()
    }


def wire_score(
    wiring: Wiring,
    name: str,
    split: str,
    lattices: Pending,
    vocabulary: Pending,
    weights: Pending,
    decision: DecisionSettings,
) -> Pending:
    return wiring.stage(
        f"score/{name}/{split}",
        score_split,
        lattices=lattices,
        vocabulary=vocabulary,
        weights=weights,
        **references(wiring, split),
        speakers=wiring.sources.speakers[split],
        settings=decision,
    )
