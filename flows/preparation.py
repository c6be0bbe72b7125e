"""All that can be done and checked for a run before Prefect is loaded."""

import difflib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial

from flows.adaptation import AdaptingWiring
from flows.cutting import Outcome, cut_long_recordings
from flows.environment import locate
from flows.names import is_combined
from flows.original import Original
from flows.recipe import Recipe
from flows.report.wiring import wire_report
from flows.systems import check_systems, expand_systems, wire_system
from flows.units import in_phones
from flows.wiring import Pending, Runner, Wiring
from senone.corpus.load import Corpus, load_corpus, with_all_splits, with_pieces
from senone.errors import InputError
from senone.urls import each_file, listing_once
from storage.digests import Memo, Spread
from storage.workspace import Artifact, Workspace
from tasks.cluster import Cluster
from tasks.identity import is_forced
from tasks.job import Source
from tasks.planner import Planner, Step
from tasks.sources import Sources, gather_sources
from tasks.survey import on_workers, remembered_headers


def _if_finished(stage: Pending) -> Artifact | None:
    return stage if isinstance(stage, Artifact) else None


@dataclass(frozen=True)
class Prepared:
    corpus: Corpus
    sources: Sources
    workspace: Workspace
    systems: Sequence[str]
    recipe: Recipe
    force: Sequence[str]
    original: Original | None = None  # The model to adapt.
    spread: Spread | None = None  # Digests the files that lie in a store.

    def wire(self, runner: Runner, outcome: Outcome = _if_finished) -> Wiring:
        """Start every stage. Those that cut long recordings decide the corpus, so `outcome` has to wait for them."""
        wiring = self._after_cutting(runner, outcome) if self.corpus.long else self._in_units(runner, self.corpus)
        if isinstance(wiring, AdaptingWiring):
            wiring.wire_systems()
        else:
            for name in sorted(self.systems, key=is_combined):  # A combination joins the systems before it.
                wire_system(wiring, name)
        wire_report(wiring, self.systems)
        return wiring

    def _wiring(self, runner: Runner, corpus: Corpus, recipe: Recipe) -> Wiring:
        sources = self.sources if corpus is self.corpus else _gather(corpus, self.workspace, recipe, self.spread)
        if self.original:
            return AdaptingWiring(runner, corpus, sources, recipe, self.original)
        return Wiring(runner, corpus, sources, recipe)

    def _in_units(self, runner: Runner, corpus: Corpus) -> Wiring:
        return self._wiring(runner, in_phones(corpus) if self.recipe.unit == "phone" else corpus, self.recipe)

    def _after_cutting(self, runner: Runner, outcome: Outcome) -> Wiring:
        pieces, stages = cut_long_recordings(runner, self.corpus, self.recipe, self._wiring, outcome)
        corpus = (
            self.corpus if pieces is None else with_all_splits(with_pieces(self.corpus, pieces), self.recipe.corpus)
        )
        wiring = self._in_units(runner, corpus)
        *wiring.earlier_stages, last = stages
        wiring.stages[last] = stages[last]  # Its warnings belong in the report.
        return wiring

    def plan(self) -> list[Step]:
        planner = Planner(self.workspace, self.force)
        self.wire(planner)
        stages = [step.name for step in planner.steps]
        for name in self.force:
            if not any(is_forced(stage, name) for stage in stages):
                nearest = difflib.get_close_matches(name, stages, 1, 0)[0]
                raise InputError(f"This run has no stage {name!r} to force; the nearest is {nearest}.")
        return planner.steps

    def source_digests(self) -> dict[str, str]:
        sources, corpus = self.sources, self.corpus
        kinds: dict[str, Mapping[str, Source]] = {"audio": sources.audio, "transcripts": sources.text}
        digests = {f"{split} {kind}": each.digest for kind, splits in kinds.items() for split, each in splits.items()}
        digests |= {"original model": self.original.files.digest} if self.original else {}
        files = {name: getattr(corpus, name) for name in ("lexicon", "lm", "lm_text", "grammar")}
        return digests | {name: sources.files[path].digest for name, path in files.items() if path}


@listing_once()
def prepare(
    corpus: str,
    systems: Sequence[str],
    recipe: Recipe,
    workspace: str,
    force: Sequence[str] = (),
    cluster: Cluster | None = None,
) -> Prepared:
    """The cluster's workers read the audio that lies in a store. A plan has none, and takes new audio for changed."""
    if not corpus.strip():
        raise InputError("Name a corpus: a folder with train, dev and test.")
    recipe, place, root = with_absolute_paths(recipe), locate(corpus), locate(workspace)
    spread, headers = on_workers(cluster) if cluster else None, Memo(root / "audio_headers.json")
    survey = partial(remembered_headers, headers, spread or each_file)
    if original := Original.read(recipe.adapt.model) if recipe.adapt.model else None:
        if recipe.unit == "phone":
            raise InputError("unit=phone trains new systems, so it cannot go with a model to adapt.")
        systems = original.name_systems(systems)
        data = load_corpus(place, original.recipe(recipe).corpus, survey)
        original.check_phones(data)
        # Settled now, as cutting long recordings changes the words that it depends on.
        language = "model" if original.keeps_language(data, recipe) else "corpus"
        recipe = recipe.model_copy(update={"adapt": recipe.adapt.model_copy(update={"language": language})})
        systems = [name + original.rescoring(data, recipe) for name in systems]
    else:
        check_systems(systems := expand_systems(systems))
        data = load_corpus(place, recipe.corpus, survey)
    space = Workspace(root)
    headers.save()
    sources = _gather(data, space, recipe, spread)
    return Prepared(data, sources, space, list(dict.fromkeys(systems)), recipe, force, original, spread)


def _gather(corpus: Corpus, workspace: Workspace, recipe: Recipe, spread: Spread | None) -> Sources:
    return gather_sources(corpus, workspace, [recipe.rescoring.arpa] if recipe.rescoring.arpa else [], spread)


def with_absolute_paths(recipe: Recipe) -> Recipe:
    """So that a retry from another folder, or a worker, finds the same files."""
    for name, key in (("rescoring", "arpa"), ("adapt", "model"), ("attributes", "table"), ("sgmm", "shared")):
        if path := getattr(section := getattr(recipe, name), key):
            recipe = recipe.model_copy(update={name: section.model_copy(update={key: locate(str(path))})})
    return recipe
