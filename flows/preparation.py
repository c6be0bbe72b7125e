"""All that can be done and checked for a run before Prefect is loaded."""

import difflib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from flows.environment import locate
from flows.recipe import Recipe
from flows.report.wiring import wire_report
from flows.systems import check_systems, wire_system
from flows.wiring import Runner, Wiring
from senone.corpus.load import Corpus, load_corpus
from senone.errors import InputError
from storage.workspace import Workspace
from tasks.identity import is_forced
from tasks.job import Source
from tasks.planner import Planner, Step
from tasks.sources import Sources, gather_sources


@dataclass(frozen=True)
class Prepared:
    corpus: Corpus
    sources: Sources
    workspace: Workspace
    systems: Sequence[str]
    recipe: Recipe
    force: Sequence[str]

    def wire(self, runner: Runner) -> Wiring:
        wiring = Wiring(runner, self.corpus, self.sources, self.recipe)
        for name in self.systems:
            wire_system(wiring, name)
        wire_report(wiring, self.systems)
        return wiring

    def plan(self) -> list[Step]:
        planner = Planner(self.workspace, self.force)
        stages = self.wire(planner).stages
        for name in self.force:
            if not any(is_forced(stage, name) for stage in stages):
                nearest = difflib.get_close_matches(name, stages, 1, 0)[0]
                raise InputError(f"This run has no stage {name!r} to force; the nearest is {nearest}.")
        return planner.steps

    def source_digests(self) -> dict[str, str]:
        sources, corpus = self.sources, self.corpus
        kinds: dict[str, Mapping[str, Source]] = {"audio": sources.audio, "transcripts": sources.text}
        digests = {f"{split} {kind}": each.digest for kind, splits in kinds.items() for split, each in splits.items()}
        files = {name: getattr(corpus, name) for name in ("lexicon", "lm", "lm_text", "grammar")}
        return digests | {name: sources.files[path].digest for name, path in files.items() if path}


def prepare(corpus: str, systems: Sequence[str], recipe: Recipe, workspace: str, force: Sequence[str] = ()) -> Prepared:
    if not corpus.strip():
        raise InputError("Name a corpus: a folder with train, dev and test.")
    check_systems(systems)
    recipe = with_absolute_paths(recipe)
    data = load_corpus(locate(corpus), recipe.corpus)
    space = Workspace(locate(workspace))
    sources = gather_sources(data, space, [recipe.rescoring.arpa] if recipe.rescoring.arpa else [])
    return Prepared(data, sources, space, list(dict.fromkeys(systems)), recipe, force)


def with_absolute_paths(recipe: Recipe) -> Recipe:
    """So that a retry from another folder, or a worker, finds the same files."""
    if not recipe.rescoring.arpa:
        return recipe
    rescoring = recipe.rescoring.model_copy(update={"arpa": locate(str(recipe.rescoring.arpa))})
    return recipe.model_copy(update={"rescoring": rescoring})
