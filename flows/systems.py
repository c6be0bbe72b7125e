"""The systems: from an acoustic model to its graph, lattices, scores and model folder."""

import difflib
from collections.abc import Sequence

from flows.acoustics import SYSTEMS, wire_acoustics
from flows.wiring import Pending, Wiring
from senone.errors import InputError
from senone.search.engines import choose_engine
from tasks.decoding import decode
from tasks.language import make_graph
from tasks.packaging import package_model
from tasks.rescoring import rescore
from tasks.scoring import score_split, tune_weights
from tasks.sources import describe_corpus, plain

SCORED_SPLITS = ("dev", "test")
RESCORED = "+ngram"


def check_systems(names: Sequence[str]) -> None:
    if not names:
        raise InputError(f"Name at least one system: {', '.join(SYSTEMS)}.")
    for name in names:
        if name.removesuffix(RESCORED) not in SYSTEMS:
            nearest = difflib.get_close_matches(name, SYSTEMS, 1, 0)[0]
            raise InputError(
                f"There is no system {name!r}; the nearest is {nearest}. "
                f"The systems are {', '.join(SYSTEMS)}, each also with {RESCORED}."
            )


def wire_system(wiring: Wiring, name: str) -> None:
    """Start every stage up to `model/NAME`."""
    sources, recipe, base = wiring.sources, wiring.recipe, name.removesuffix(RESCORED)
    acoustics, vocabulary = wire_acoustics(wiring, base), wiring.vocabulary()
    graph = wiring.stage(f"graph/{acoustics.graph}", make_graph, acoustic=acoustics.hmm, vocabulary=vocabulary)
    search = recipe.search.model_copy(update={"engine": choose_engine(recipe.search.engine)})
    lattices = {
        split: wiring.stage(
            f"decode/{base}/{split}",
            decode,
            features=wiring.features(acoustics.features, split),
            acoustic=acoustics.model,
            graph=graph,
            settings=search,
        )
        for split in SCORED_SPLITS
    }
    ngrams = {}
    if name != base:
        if wiring.corpus.grammar:
            raise InputError(f"{name} rescores an n-gram model's lattices, but this corpus has a grammar.")
        ngrams = {"old": wiring.lm(), "new": wiring.large_lm()}
        lattices = {
            split: wiring.stage(f"decode/{name}/{split}", rescore, lattices=each, vocabulary=vocabulary, **ngrams)
            for split, each in lattices.items()
        }

    def scoring_inputs(split: str) -> dict[str, Pending]:
        return {
            "lattices": lattices[split],
            "vocabulary": vocabulary,
            "transcripts": sources.text[split],
            "shards": sources.ids[split],
        }

    weights = wiring.stage(f"tune/{name}", tune_weights, **scoring_inputs("dev"), search_weight=search.lm_weight)
    scores = {
        split: wiring.stage(
            f"score/{name}/{split}",
            score_split,
            **scoring_inputs(split),
            weights=weights,
            speakers=sources.speakers[split],
            settings=recipe.decision,
        )
        for split in SCORED_SPLITS
    }
    wiring.stage(
        f"model/{name}",
        package_model,
        acoustic=acoustics.model,
        vocabulary=vocabulary,
        graph=graph,
        weights=weights,
        search=search,
        decision=recipe.decision,
        data=plain(describe_corpus(wiring.corpus)),
        **scores,
        **ngrams,
    )
