"""The stages before all others, which cut long training recordings into aligned utterances.

Each round trains an aligner on the short utterances and on the pieces so far, and cuts the recordings again with it.
"""

from collections.abc import Callable
from dataclasses import replace
from typing import Any, NamedTuple

from flows.acoustics import wire_acoustics
from flows.adaptation import AdaptingWiring
from flows.recipe import Recipe
from flows.wiring import Pending, Runner, Wiring
from senone.corpus.load import Corpus, with_pieces
from senone.corpus.records import Utterance
from senone.errors import InputError
from storage.digests import digest_of
from storage.pieces import read_pieces
from storage.workspace import Artifact
from tasks.cutting import cut_recordings, seed_pieces
from tasks.job import Source, Summary

_ENOUGH_SHORT_SECONDS = 600  # With less, the first aligner also learns from the ends of the long recordings.
_SEED_SECONDS, _SEED_TOTAL_SECONDS = 360, 1200  # What one recording can give at most, and what is enough in all.
_MAX_ROUNDS = 5
_ENOUGH_WORDS, _LEAST_GAIN, _HOPELESS_WORDS = 0.9, 0.02, 0.2  # Shares of the long transcripts that are kept.

Outcome = Callable[[Pending], Artifact | None]  # Waits for a stage. None in a plan, for a stage that has not been run.
Rewire = Callable[[Runner, Corpus, Recipe], Wiring]


class Cutting(NamedTuple):
    pieces: list[Utterance] | None  # None in a plan that cannot know them yet.
    stages: dict[str, Pending]  # The last is the one that made the pieces.


class _Round:
    """A runner whose stages have names of their own."""

    def __init__(self, runner: Runner, stages: dict[str, Pending], number: int = 0) -> None:
        self._runner, self._stages, self._number = runner, stages, number

    def stage(self, name: str, action: Callable[..., Summary], **inputs: Any) -> Pending:
        if name.startswith(("features/", "fbank/")):  # Named like the run's own, which can then copy from them.
            name = f"{name}-cut{self._number}"
        else:
            name = f"cut/{self._number}/{name}" if self._number else f"cut/{name}"
        self._stages[name] = self._runner.stage(name, action, **inputs)
        return self._stages[name]


def cut_long_recordings(runner: Runner, corpus: Corpus, recipe: Recipe, rewire: Rewire, outcome: Outcome) -> Cutting:
    stages: dict[str, Pending] = {}
    whole = rewire(_Round(runner, stages), corpus, recipe)
    lexicon = outcome(whole.lexicon())
    if lexicon is None:
        return Cutting(None, stages)
    long = [each for each in corpus.splits["train"] if each.id in corpus.long]
    recordings = _source(whole, long)
    # Pronunciations are settled once, and an aligner must not stop the run for the errors of the one before it.
    corpus = replace(corpus, lexicon=lexicon.path / "lexicon.txt")
    patient = {name: getattr(recipe, name).model_copy(update={"max_unaligned": 1}) for name in ("mono", "tri")}
    recipe = recipe.model_copy(update=patient)

    pieces: list[Utterance] = []
    short_seconds = sum(with_pieces(corpus, []).durations["train"])
    seeding = not isinstance(whole, AdaptingWiring) and short_seconds < _ENOUGH_SHORT_SECONDS
    if seeding:
        inputs = {"recordings": _source(whole, _seed_recordings(corpus)), "sample_rate": corpus.sample_rate}
        if (seeds := outcome(whole.stage("seed", seed_pieces, lexicon=lexicon, **inputs))) is None:
            return Cutting(None, stages)
        pieces = read_pieces(seeds.path, long)

    kept = 0.0
    for number in range(1, _MAX_ROUNDS + 1):
        if not (pieces or short_seconds or isinstance(whole, AdaptingWiring)):
            break
        wiring, rough = (
            rewire(_Round(runner, stages, number), with_pieces(corpus, pieces), recipe),
            seeding and not kept,
        )
        if isinstance(wiring, AdaptingWiring):
            model = wiring.adapted() if pieces else wiring.imported()
        else:
            model = wire_acoustics(wiring, "mono" if rough else "tri").model
        cut = outcome(wiring.stage("align", cut_recordings, recordings=recordings, lexicon=lexicon, acoustic=model))
        if cut is None:
            return Cutting(None, stages)
        pieces, gain, kept = read_pieces(cut.path, long), cut.summary["words_kept"] - kept, cut.summary["words_kept"]
        if not pieces or (not rough and (kept >= _ENOUGH_WORDS or gain < _LEAST_GAIN)):
            break
    if kept < _HOPELESS_WORDS and not short_seconds:
        raise InputError(
            f"The long recordings could not be cut into utterances: only {kept:.0%} of their words were found in the "
            f"audio. Check that the transcripts belong to it, as from {long[0].origin}. If they do, add a few minutes "
            "of short utterances, or give a model of the language with --from."
        )
    return Cutting(pieces, stages)


def _source(wiring: Wiring, recordings: list[Utterance]) -> Source[list[Utterance]]:
    audio = {each.id: digest for shard in wiring.sources.audio["train"].value for each, digest in shard}
    return Source(recordings, digest_of([(each.id, audio[each.id], each.words) for each in recordings]))


def _seed_recordings(corpus: Corpus) -> list[Utterance]:
    """Enough of the long ones, from all over the corpus."""
    rows = zip(corpus.splits["train"], corpus.durations["train"], strict=True)
    chosen, total = [], 0.0
    for each, seconds in sorted(
        (row for row in rows if row[0].id in corpus.long), key=lambda row: digest_of(row[0].id)
    ):
        if total < _SEED_TOTAL_SECONDS:
            chosen.append(each)
            total += min(seconds, _SEED_SECONDS)
    return chosen
