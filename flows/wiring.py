"""The stages that systems share, each started once however many systems ask for it."""

from collections.abc import Callable
from typing import Any, NamedTuple, Protocol

from flows.recipe import Recipe
from senone.corpus.load import Corpus
from senone.language.settings import NgramSettings
from tasks.features import extract_features, fit_normaliser
from tasks.job import Summary
from tasks.language import estimate_lm, prepare_lexicon, prepare_vocabulary, read_lm, report_perplexity
from tasks.sources import Sources

Pending = Any  # Stands for a stage's artifact. Wiring hands it to later stages and never looks inside.


class Acoustics(NamedTuple):
    model: Pending
    features: str  # The section of the recipe that its raw features follow.
    graph: str  # Systems with the same tree share a graph of this name,
    hmm: Pending  # which is built from this stage's HMMs.


class Runner(Protocol):
    def stage(self, name: str, action: Callable[..., Summary], **inputs: Any) -> Pending: ...


class Wiring:
    def __init__(self, runner: Runner, corpus: Corpus, sources: Sources, recipe: Recipe) -> None:
        self.runner, self.corpus, self.sources, self.recipe = runner, corpus, sources, recipe
        self.stages: dict[str, Pending] = {}
        self.earlier_stages: list[str] = []  # Those that cut the corpus's long recordings.

    def stage(self, name: str, action: Callable[..., Summary], **inputs: Any) -> Pending:
        if name not in self.stages:
            self.stages[name] = self.runner.stage(name, action, **inputs)
        return self.stages[name]

    def features(self, kind: str, split: str, speed: float = 1) -> Pending:
        """`kind` is a section of the recipe: features or fbank."""
        return self.stage(
            f"{kind}/{split}" if speed == 1 else f"{kind}/{split}-{speed:g}",
            extract_features,
            audio=self.sources.audio[split],
            settings=getattr(self.recipe, kind),
            sample_rate=self.corpus.sample_rate,
            **({} if speed == 1 else {"speed": speed}),
        )

    def training_inputs(self, kind: str) -> dict[str, Pending]:
        features = self.features(kind, "train")
        normaliser = self.stage(
            f"cmvn/{kind}",
            fit_normaliser,
            features=features,
            raw=getattr(self.recipe, kind),
            settings=self.recipe.cmvn,
            sample_rate=self.corpus.sample_rate,
        )
        return {"features": features, "normaliser": normaliser, "lexicon": self.lexicon()}

    def lexicon(self) -> Pending:
        sources = self.sources
        given = sources.file(self.corpus.lexicon)
        return self.stage(
            "lexicon",
            prepare_lexicon,
            lexicon=given,
            transcripts=sources.text["train"],
            shards=sources.ids["train"],
            unit=self.corpus.unit,
        )

    def lm(self) -> Pending:
        settings = self.recipe.lm
        if self.corpus.unit == "phone":
            settings = settings.model_copy(update={"order": settings.phone_order})
        return self._ngram("lm", self.corpus.lm, settings)

    def large_lm(self) -> Pending:
        settings = self.recipe.rescoring
        return self._ngram("large_lm", settings.arpa, NgramSettings(order=settings.order, max_ngrams=None))

    def vocabulary(self) -> Pending:
        grammar = self.sources.file(self.corpus.grammar)
        lexicon = self.sources.file(self.corpus.lexicon)
        lm = None if grammar else self.lm()
        return self.stage(
            "vocabulary",
            prepare_vocabulary,
            lm=lm,
            grammar=grammar,
            lexicon=lexicon,
            training=self.lexicon(),
            unit=self.corpus.unit,
            unknown_words=self.recipe.unknown_words,
        )

    def _ngram(self, name: str, arpa: Any, settings: NgramSettings) -> Pending:
        sources = self.sources
        if arpa:
            lm = self.stage(name, read_lm, lm=sources.file(arpa))
        else:
            text = sources.file(self.corpus.lm_text)
            lm = self.stage(name, estimate_lm, lm_text=text, transcripts=sources.text["train"], settings=settings)
        self.stage(f"perplexity/{name}", report_perplexity, lm=lm, transcripts=sources.text["dev"])
        return lm
