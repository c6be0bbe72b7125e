"""The systems: from an acoustic model to its graph, lattices, scores and model folder."""

import difflib
from collections.abc import Iterable, Sequence

from flows.acoustics import system_names, wire_acoustics
from flows.decoding import (
    SCORED_SPLITS,
    LanguageModels,
    references,
    wire_lattices,
    wire_scores,
    wire_union,
    wire_weights,
)
from flows.direct import DIRECT, wire_direct_lattices
from flows.names import BEST, COMBINED, DEEP, RESCORINGS, RNNLM, is_combined, split_name
from flows.wiring import Pending, Wiring
from senone.errors import InputError
from senone.lattice.settings import DecisionSettings
from senone.search.settings import SearchSettings
from tasks.combination import tune_shares
from tasks.language import make_graph
from tasks.packaging import package_combination, package_model
from tasks.rnnlm import interpolate, quote_perplexity, train_rnnlm
from tasks.sources import describe_corpus, plain

ALL = (
    *("mono", "tri", "lda", "sat", "sgmm"),
    *("dnn", "cnn", "tdnn", "lstm", "blstm", "chain"),
    *("tandem", "crf", "attention", "dtw"),
)


def expand_systems(names: Iterable[str]) -> list[str]:
    """With the systems that `all` stands for in its place, and each name once."""
    return list(dict.fromkeys(each for name in names for each in (ALL if name == "all" else (name,))))


def check_systems(names: Sequence[str]) -> None:
    bases = [*system_names(), BEST, COMBINED]
    if not names:
        raise InputError(f"Name at least one system, or all: {', '.join([*bases, *DIRECT])}.")
    for name in names:
        if name in DIRECT:
            continue
        if (first := name.partition("+")[0]) in DIRECT:
            raise InputError(f"There is no system {name!r}: {first} makes no lattices to rescore or to train on.")
        if split_name(name)[0] not in bases:
            known = [*(base + rescoring for base in bases for rescoring in ("", *RESCORINGS)), *DIRECT, "all"]
            raise InputError(
                f"There is no system {name!r}; the nearest is {difflib.get_close_matches(name, known, 1, 0)[0]}. "
                f"The systems are {', '.join(bases)}, each also with {' or '.join(RESCORINGS)}, "
                f"and {' and '.join(DIRECT)}."
            )


def wire_system(wiring: Wiring, name: str) -> None:
    """Start every stage up to `model/NAME`. By default, `combined` joins the systems that were wired before it."""
    if split_name(name)[0] == BEST:
        _wire_combination(wiring, name, _checked([DEEP, *wiring.recipe.best.partners], "best.partners"))
    elif is_combined(name):
        _wire_combination(wiring, name, _chosen_members(wiring))
    elif name in DIRECT:
        _wire_direct(wiring, name)
    else:
        _wire_single(wiring, name)


def _wire_single(wiring: Wiring, name: str) -> None:
    recipe, base = wiring.recipe, split_name(name)[0]
    acoustics, vocabulary = wire_acoustics(wiring, base), wiring.vocabulary()
    graph = wiring.stage(f"graph/{acoustics.graph}", make_graph, acoustic=acoustics.hmm, vocabulary=vocabulary)
    parts = {"acoustic": acoustics.model, "graph": graph, "vocabulary": vocabulary, "search": recipe.search}
    language = _language_models(wiring, name)
    lattices = {
        split: wire_lattices(
            wiring, base, split, features=wiring.features(acoustics.features, split), **parts, language=language
        )
        for split in SCORED_SPLITS
    }
    _wire_model(wiring, name, lattices, recipe.decision, **parts, **language)


def _wire_direct(wiring: Wiring, name: str) -> None:
    kind, model, features, vocabulary = DIRECT[name](wiring)
    lattices = {
        split: wire_direct_lattices(
            wiring, name, split, kind, features=wiring.features(features, split), model=model, vocabulary=vocabulary
        )
        for split in SCORED_SPLITS
    }
    parts = {"acoustic": model, "graph": None, "vocabulary": vocabulary, "search": SearchSettings()}
    # Its costs need not be log probabilities, which the other rule takes them for.
    _wire_model(wiring, name, lattices, DecisionSettings(rule="best_path"), **parts, direct=kind)


def _wire_model(
    wiring: Wiring, name: str, lattices: dict[str, Pending], decision: DecisionSettings, **parts: Pending
) -> None:
    weights = wire_weights(wiring, name, lattices["dev"])
    scores = wire_scores(wiring, name, lattices, weights, decision)
    data = {"data": plain(describe_corpus(wiring.corpus)), "audio": wiring.sources.audio["train"]}
    wiring.stage(f"model/{name}", package_model, **parts, weights=weights, decision=decision, **data, **scores)


def _language_models(wiring: Wiring, name: str) -> LanguageModels:
    if not (rescoring := split_name(name)[1]):
        return {}
    if wiring.corpus.grammar:
        raise InputError(f"{name} rescores an n-gram model's lattices, but this corpus has a grammar.")
    ngrams = {"old": wiring.lm(), "new": wiring.large_lm()}
    return ngrams | {"neural": _wire_rnnlm(wiring)} if rescoring == RNNLM else ngrams


def _wire_rnnlm(wiring: Wiring) -> Pending:
    sources, recipe, lm_text = wiring.sources, wiring.recipe, wiring.corpus.lm_text
    text = {"lm_text": sources.file(lm_text)} if lm_text else {"transcripts": sources.text["train"]}
    interpolation = wiring.stage(
        "interpolation",
        interpolate,
        rnnlm=wiring.stage("train/rnnlm", train_rnnlm, **text, settings=recipe.rnnlm),
        lm=wiring.large_lm(),
        transcripts=sources.text["dev"],
        settings=recipe.rescoring.neural,
    )
    for model in ("rnnlm", "interpolated"):
        wiring.stage(f"perplexity/{model}", quote_perplexity, interpolation=interpolation, model=model)
    return interpolation


def _wire_combination(wiring: Wiring, name: str, bases: list[str]) -> None:
    """The members are rescored first, so that each votes with the weights that suit its rescored lattices."""
    members = {base: base + split_name(name)[1] for base in bases}
    for member in members.values():
        _wire_single(wiring, member)

    def each(stage: str) -> dict[str, Pending]:
        return {base: wiring.stages[stage.format(member)] for base, member in members.items()}

    shares = wiring.stage(
        f"tune/{name}",
        tune_shares,
        lattices=each("decode/{}/dev"),
        weights=each("tune/{}"),
        scores=each("score/{}/dev"),
        vocabulary=wiring.vocabulary(),
        **references(wiring, "dev"),
    )
    lattices = {
        split: wire_union(wiring, name, split, each("decode/{}/" + split), each("tune/{}"), shares)
        for split in SCORED_SPLITS
    }
    decision = DecisionSettings(rule="mbr")  # The best path of a union is just one member's.
    scores = wire_scores(wiring, name, lattices, shares, decision)
    wiring.stage(
        f"model/{name}", package_combination, members=each("model/{}"), weights=shares, decision=decision, **scores
    )


def _checked(members: Iterable[str], key: str) -> list[str]:
    members = sorted(set(members))
    for name in members:
        if name in DIRECT:
            raise InputError(f"Recipe key {key}: {name} makes no lattices, so it cannot be combined with others.")
        if name not in system_names():
            raise InputError(
                f"Recipe key {key}: {name!r} is not one of the first-pass systems, which are "
                f"{', '.join(system_names())}. To rescore the members, add {RNNLM} to the combination's name."
            )
    return members


def _chosen_members(wiring: Wiring) -> list[str]:
    wired = {split_name(stage.removeprefix("model/"))[0] for stage in wiring.stages if stage.startswith("model/")}
    members = _checked(wiring.recipe.combination.systems or wired - {COMBINED, BEST, *DIRECT}, "combination.systems")
    if len(members) < 2:
        raise InputError(
            f"{COMBINED} needs two systems or more that make lattices. Name them with it, as in "
            f"--systems sat,chain,{COMBINED}, or in the recipe key combination.systems."
        )
    return members
