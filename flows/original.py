"""The model that `--from` names, as far as a run must know it before any stage starts."""

import json
import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from flows.names import NGRAM, RNNLM
from flows.recipe import DEFAULT_SYSTEMS, Recipe
from senone.corpus.load import Corpus
from senone.errors import InputError
from senone.front_end import FrontEndSettings
from senone.hmm.model import Hmm
from senone.language.extension import read_lexicon_for
from senone.language.vocabulary import load_words
from senone.model import ModelCard
from senone.text import is_marker
from senone.transcription.loading import reading_model
from storage.digests import digest_of, file_digest
from tasks.job import Source

ORIGINAL = "original"  # The system that is the model before adaptation.
_MAX_UNKNOWN = 0.2  # Of the training words, beyond which the model's language is not the corpus's.


@dataclass(frozen=True)
class Original:
    folder: Path
    files: Source[tuple[Path, list[str]]]
    card: ModelCard
    front_end: FrontEndSettings
    adapts: bool  # To each speaker.
    network: dict | None  # Its network.json, or None for a GMM.

    @classmethod
    def read(cls, folder: Path) -> "Original":
        card = ModelCard.load(folder)
        card.check_single(folder, "--from")
        card.require_hmms("--from")
        with reading_model(folder):
            acoustic = json.loads((folder / "acoustic.json").read_bytes())
            if acoustic.get("scorer") not in ("gmm", "network"):
                raise InputError(f"--from adapts GMMs and hybrid networks, and {folder} is a {card.system} model.")
            network = json.loads((folder / "network.json").read_bytes()) if acoustic["scorer"] == "network" else None
            front_end = FrontEndSettings.model_validate_json((folder / "front_end.json").read_bytes())
            paths = (path.relative_to(folder) for path in sorted(folder.rglob("*")) if path.is_file())
            names = [path.as_posix() for path in paths if not any(part[0] in "._" for part in path.parts)]
            files = Source((folder, names), digest_of({name: file_digest(folder / name) for name in names}))
        return cls(folder, files, card, front_end, acoustic["adaptation"] != "none", network)

    @property
    def base(self) -> str:
        """The acoustic model's system. It names folders, so it must be a plain word."""
        name = self.card.system.partition("+")[0]
        return name if re.fullmatch(r"[a-z]{1,20}", name) and name != ORIGINAL else "adapted"

    @property
    def features(self) -> str:
        """The section of the recipe whose place its raw features take."""
        return "fbank" if self.network or self.front_end.attributes else "features"

    def name_systems(self, asked: Sequence[str]) -> list[str]:
        """The run's two systems, after and before, as first passes."""
        names = (self.card.system.partition("+")[0], self.base, ORIGINAL)
        if tuple(asked) != DEFAULT_SYSTEMS and not all(name.partition("+")[0] in names for name in asked):
            raise InputError(f"--from adapts {self.folder}, which is a {self.card.system} model. Leave out --systems.")
        return [self.base, ORIGINAL]

    def recipe(self, recipe: Recipe) -> Recipe:
        """The user's, with the model's sample rate and features, and its search where the user changes nothing."""
        rate = self.front_end.sample_rate
        if recipe.corpus.sample_rate not in (None, rate):
            raise InputError(f"corpus.sample_rate is {recipe.corpus.sample_rate}, but {self.folder} takes {rate} Hz.")
        changes = {
            "corpus": recipe.corpus.model_copy(update={"sample_rate": rate}),
            self.features: type(getattr(recipe, self.features))(**self.front_end.features.model_dump()),
        }
        for name in ("search", "decision"):
            own = getattr(self.card, name)
            changes[name] = own.model_validate(
                own.model_dump() | getattr(recipe, name).model_dump(exclude_defaults=True)
            )
        return recipe.model_copy(update=changes)

    def check_phones(self, corpus: Corpus) -> None:
        if corpus.lexicon:
            with reading_model(self.folder):
                phones = Hmm.load(self.folder).phones
            try:
                read_lexicon_for(corpus.lexicon, phones)
            except InputError as error:
                raise InputError(f"{error}\nWithout this lexicon, the model's own pronunciations are used.") from None

    def rescoring(self, corpus: Corpus, recipe: Recipe) -> str:
        """What follows those names. It lasts while the model keeps the n-gram model whose costs it replaces."""
        return (
            (RNNLM if self.card.rnnlm else NGRAM) if self.card.rescores and self.keeps_language(corpus, recipe) else ""
        )

    def unknown_words(self, corpus: Corpus) -> list[str]:
        """Each use, in training, of a word that the model cannot recognise."""
        with reading_model(self.folder):
            known = set(load_words(self.folder))
        return [
            word for each in corpus.splits["train"] for word in each.words if word not in known and not is_marker(word)
        ]

    def keeps_language(self, corpus: Corpus, recipe: Recipe) -> bool:
        if recipe.adapt.language != "auto":
            return recipe.adapt.language == "model"
        if corpus.lm or corpus.lm_text or corpus.grammar:
            return False
        return len(self.unknown_words(corpus)) <= _MAX_UNKNOWN * sum(len(each.words) for each in corpus.splits["train"])
