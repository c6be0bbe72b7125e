"""`senone index` and `senone search`."""

import json
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from flows.commands import using
from flows.messages import warn
from senone.errors import InputError
from senone.urls import as_path


def index(
    model: using.Model,
    audio: using.Recordings,
    out: Annotated[Path, Option(parser=as_path, metavar="FILE", help="The index to write.", show_default=False)],
    speaker: using.Speaker = None,
    lexicon: using.LexiconFile = None,
    lm: using.LmFile = None,
    grammar: using.GrammarFile = None,
    workers: using.Workers = None,
    allow_commands: using.AllowCommands = False,
) -> None:
    """Recognise recordings, and keep their lattices in an index for `senone search`."""
    using.load_card(model).require("lattices", "keyword search")
    recognizer = using.load_recognizer(model, lexicon, lm, grammar)

    from senone.keywords.index import Index

    if out.is_dir():
        raise InputError(f"{out} is a folder. Name a file for the index.")
    with using.writing(out):
        out.parent.mkdir(parents=True, exist_ok=True)
    failures = using.Failures()
    utterances = failures.find(audio, speaker, allow_commands)
    results = failures.without(recognizer.decode_all(utterances, using.threads(workers)))
    recordings = ((utterance.id, *decoded) for utterance, decoded in results)
    built = Index.build(recordings, recognizer.words, recognizer.card.weights, recognizer.extractor.frame_seconds)
    if built.ids:
        with using.writing(out):
            built.save(out)
        print(f"{out} holds {len(built.ids)} recordings, {built.seconds / 60:.1f} min.")
    failures.exit_if_any()


def search(
    index: Annotated[Path, Argument(parser=as_path, help="The file that `senone index` wrote.", show_default=False)],
    terms: Annotated[list[str] | None, Argument(help="Words, or phrases in quotes.", show_default=False)] = None,
    keywords: Annotated[Path | None, Option(help="A file with a word or a phrase on each line.")] = None,
    reference: Annotated[Path | None, Option(help="The true words as CTM, to measure ATWV.")] = None,
    threshold: Annotated[
        float | None, Option(min=0, max=1, help="Detect hits from this score. Default: chosen for each term.")
    ] = None,
    everything: Annotated[bool, Option("--all", help="List the hits below the threshold too.")] = False,
    as_json: Annotated[bool, Option("--json", help="Print one JSON object.")] = False,
) -> None:
    """Find words and phrases in indexed recordings, with times and scores."""
    with using.starting():
        from senone.keywords.detection import Reference, term_weighted_value, threshold_for
        from senone.keywords.index import Index
        from senone.language.extension import describe_words
        from senone.text import normalise, read_lines
        from senone.transcription.formats import read_ctm

    found = Index.load(index)
    lines = [*(terms or ()), *(line for _, line in (read_lines(keywords) if keywords else ()))]
    if not (wanted := list(dict.fromkeys(filter(None, map(normalise, lines))))):
        raise InputError("Give words or phrases to search for, or --keywords FILE.")
    unknown = sorted({word for term in wanted for word in term} - found.word_ids.keys())
    if warning := describe_words(unknown, "are outside the model's vocabulary, and cannot be found"):
        warn(f"Warning: {warning}")

    report: dict[str, Any] = {"seconds": round(found.seconds, 3), "unknown_words": unknown, "hits": []}
    detected = {}
    for term in wanted:
        hits = found.search(term)
        least = threshold_for(hits, found.seconds) if threshold is None else threshold
        detected[term] = [hit for hit in hits if hit.score >= least]
        report["hits"] += [
            {"term": " ".join(term), **hit._asdict(), "score": round(hit.score, 6), "detected": hit.score >= least}
            for hit in (hits if everything else detected[term])
        ]
    if reference:
        words = read_ctm(reference)
        if not (known := {id_: words[id_] for id_ in found.ids if id_ in words}):
            raise InputError(f"{reference} has none of the index's recordings, such as {found.ids[0]}.")
        if len(known) < len(found.ids):
            warn(f"Warning: {reference} has no words for {len(found.ids) - len(known)} of the recordings.")
        truth, on_best_path = Reference(known), {term: found.search(term, best_path_only=True) for term in wanted}
        report |= term_weighted_value(detected, truth, found.seconds)._asdict()
        report["best_path_atwv"] = term_weighted_value(on_best_path, truth, found.seconds).atwv
    if as_json:
        print(json.dumps(report, ensure_ascii=False))
    else:
        _show(report)


def _show(report: dict[str, Any]) -> None:
    for hit in report["hits"]:
        print(
            "{id}\t{start:.2f}\t{end:.2f}\t{score:.3f}\t{0}\t{term}".format("yes" if hit["detected"] else "no", **hit)
        )
    if "atwv" in report:
        summary = (
            "ATWV {atwv:.4f} over {terms} terms: {correct} of {occurrences} occurrences found, "
            "{false_alarms} false alarms. The best path alone gives {best_path_atwv:.4f}."
        )
        print(summary.format(**report))
    elif not report["hits"]:
        warn("Nothing was detected. --all lists unlikely hits too.")
