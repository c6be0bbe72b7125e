"""A finished model with a new lexicon, language model or grammar. Its acoustic model stays as it is."""

from collections.abc import Collection
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from senone.acoustic import load_usage
from senone.errors import InputError
from senone.files import PARTIAL_SUFFIX, copy_file
from senone.hmm.model import Hmm
from senone.language.arpa import read_arpa
from senone.language.extension import describe_words, extend_lexicon, read_lexicon_for, trained_lexicon
from senone.language.lexicon import Lexicon
from senone.language.ngram import NgramModel
from senone.language.preparation import prepare_vocabulary
from senone.language.vocabulary import DETOURS_FILE, Vocabulary
from senone.model import GRAPH_FILE, NEURAL_FILES, RESCORING_FILES, ModelCard, member_folder
from senone.search.decoding_graph import decoding_graph
from senone.search.graph import Graph
from senone.tensors import save_record
from senone.transcription.loading import reading_model


class Rebuilt(NamedTuple):
    card: ModelCard
    vocabulary: Vocabulary
    graph: Graph | None  # A direct model has none.
    warnings: tuple[str, ...]
    members: tuple["Rebuilt", ...] = ()  # Of a combination, which has the first one's vocabulary, graph and warnings.


def rebuild(
    folder: Path,
    lexicon: Path | None = None,
    lm: Path | None = None,
    grammar: Path | None = None,
    *,
    unknown_words: bool = True,
) -> Rebuilt:
    """The words of `lexicon` take its pronunciations, and the others keep the model's."""
    if lm and grammar:
        raise InputError("Give a language model or a grammar, not both.")
    card = ModelCard.load(folder)
    if lexicon:
        card.require_hmms("another lexicon")
    # The scores were those of the old words, and rescoring takes the old language model's costs off.
    changes = {name: path.name for name, path in {"lexicon": lexicon, "lm": lm, "grammar": grammar}.items() if path}
    card = card.model_copy(update={"description": {"data": card.description.get("data"), "rebuilt_with": changes}})
    card = card.without_rescoring() if lm or grammar else card
    if members := tuple(
        rebuild(folder / member_folder(name), lexicon, lm, grammar, unknown_words=unknown_words)
        for name in card.members
    ):
        return members[0]._replace(card=card, members=members)
    if card.direct:
        return _rebuild_direct(card, folder, read_arpa(lm) if lm else grammar)
    with reading_model(folder):
        hmm, usage, vocabulary = Hmm.load(folder), load_usage(folder), Vocabulary.load(folder)
    given = read_lexicon_for(lexicon, hmm.phones) if lexicon else {}
    known = trained_lexicon(usage) | vocabulary.lexicon | given
    notes = {}
    if language := (read_arpa(lm) if lm else grammar):
        vocabulary, left_out = prepare_vocabulary(
            language, lambda words: extend_lexicon(known, words, hmm.phones, usage), unknown_words
        )
        notes["cannot be pronounced and are left out; add them to a lexicon"] = left_out
        notes["are in no lexicon, so their pronunciations are derived"] = sorted(
            vocabulary.lexicon.keys() - known.keys()
        )
    else:
        vocabulary = replace(vocabulary, lexicon={word: known[word] for word in vocabulary.lexicon})
        unused = sorted(given.keys() - vocabulary.lexicon.keys())
        notes["of the lexicon cannot be recognised until a language model or grammar has them"] = unused
    warnings = tuple(filter(None, (describe_words(words, note) for note, words in notes.items())))
    return Rebuilt(card, vocabulary, decoding_graph(vocabulary, hmm, usage), warnings)


def _rebuild_direct(card: ModelCard, folder: Path, language: NgramModel | Path | None) -> Rebuilt:
    """It can say the words that it had, in another order."""
    with reading_model(folder):
        vocabulary = Vocabulary.load(folder)
    known, left_out = vocabulary.lexicon, list[str]()

    def pronounce(words: Collection[str]) -> Lexicon:
        if isinstance(language, Path) and (missing := sorted(set(words) - known.keys())):
            raise InputError(
                f"This {card.system} model cannot learn the new words of {language}: {' '.join(missing[:50])}"
            )
        return {word: known[word] for word in words if word in known}

    if language:
        vocabulary, left_out = prepare_vocabulary(language, pronounce, unknown_words=False)
    warning = describe_words(left_out, "are not among the model's words, and are left out")
    return Rebuilt(card, vocabulary, None, (warning,) if warning else ())


def check_unused(out: Path) -> None:
    if out.exists() and (not out.is_dir() or any(out.iterdir())):
        raise InputError(f"{out} exists already. Name a new folder for the model.")


def save_rebuilt(rebuilt: Rebuilt, source: Path, out: Path) -> None:
    """Write a new model folder, with the acoustic model of `source`. It is no model until its card is there."""
    check_unused(out)
    out.mkdir(parents=True, exist_ok=True)
    stale = {
        "model.json",
        "_manifest.json",
        GRAPH_FILE,
        DETOURS_FILE,
        *(() if rebuilt.card.rescores else RESCORING_FILES + NEURAL_FILES),
    }
    for path in source.iterdir():
        if path.is_file() and path.name not in stale and path.suffix != PARTIAL_SUFFIX:
            copy_file(path, out / path.name)
    rebuilt.vocabulary.save(out)
    for name, member in zip(rebuilt.card.members, rebuilt.members, strict=True):
        save_rebuilt(member, source / member_folder(name), out / member_folder(name))
    if rebuilt.graph and not rebuilt.members:
        save_record(rebuilt.graph, out / GRAPH_FILE)
    rebuilt.card.save(out)
