"""`senone score`: the errors in a file of hypotheses."""

import json
from collections.abc import Collection
from pathlib import Path
from typing import Annotated, Any

import typer

from flows.messages import warn
from senone.errors import InputError
from senone.listing import first_few
from senone.urls import as_path


def _cost_option(error: str, default: int) -> Any:
    return typer.Option(min=1, max=1000, help=f"The cost of {error}, in place of {default}. Implies --weighted.")


def score(
    reference: Annotated[Path, typer.Argument(parser=as_path, help="What was said, as 'id word word ...' lines.")],
    hypothesis: Annotated[Path, typer.Argument(parser=as_path, help="What was recognised, in the same form.")],
    as_json: Annotated[bool, typer.Option("--json", help="Print one JSON object.")] = False,
    align: Annotated[bool, typer.Option("--align", help="Show each utterance word by word.")] = False,
    confusions: Annotated[int, typer.Option(min=0, help="List this many of the commonest errors.")] = 0,
    speakers: Annotated[
        Path | None,
        typer.Option(parser=as_path, metavar="PATH", help="'id speaker' lines, for a score for each speaker."),
    ] = None,
    against: Annotated[
        Path | None,
        typer.Option(parser=as_path, metavar="PATH", help="Another system's hypotheses, to test the difference."),
    ] = None,
    verbatim: Annotated[bool, typer.Option("--verbatim", help="Keep case, punctuation and markers.")] = False,
    weighted: Annotated[bool, typer.Option("--weighted", help="Align with sclite's costs.")] = False,
    substitution_cost: Annotated[int | None, _cost_option("a substitution", 4)] = None,
    deletion_cost: Annotated[int | None, _cost_option("a deletion", 3)] = None,
    insertion_cost: Annotated[int | None, _cost_option("an insertion", 3)] = None,
) -> None:
    """Count the word and character errors of hypotheses against their references."""
    from senone.scoring import display, errors
    from senone.scoring.settings import EditCosts
    from senone.scoring.significance import compare

    chosen = {"substitution": substitution_cost, "deletion": deletion_cost, "insertion": insertion_cost}
    given = {name: cost for name, cost in chosen.items() if cost is not None}
    costs = EditCosts(**given) if weighted or given else None

    references, hypotheses = _read(reference, verbatim), _read(hypothesis, verbatim)
    if not references:
        raise InputError(f"{reference}: there are no utterances to score")
    unmatched = _unmatched_ids(references, hypotheses, hypothesis)
    alignments = errors.align_all(references, hypotheses, costs)
    result = errors.score_alignments(alignments, _read_speakers(speakers) if speakers else None)

    # Each option adds to both forms of the output.
    report: dict[str, Any] = result.model_dump() | unmatched
    paragraphs = []
    if align:
        report["alignments"] = {}
        for id_, counts in errors.utterance_errors(alignments).items():
            report["alignments"][id_] = counts.model_dump() | {"pairs": alignments[id_]}
            paragraphs.append(
                f"{id_}  {display.describe_counts(counts)}\n{display.describe_alignment(alignments[id_])}"
            )
    if confusions:
        commonest = errors.commonest_confusions(alignments, confusions)
        report["confusions"] = [pair._asdict() | {"count": count} for pair, count in commonest]
        paragraphs.append("\n".join(f"{count:6}  {display.describe_confusion(pair)}" for pair, count in commonest))
    paragraphs.append(display.describe_score(result))
    if against:
        others = _read(against, verbatim)
        comparison = compare(references, hypotheses, others, costs)
        report["comparison"] = comparison.model_dump() | _unmatched_ids(references, others, against)
        paragraphs.append(f"Against {against}: {display.describe_comparison(comparison)}")
    typer.echo(json.dumps(report) if as_json else "\n\n".join(filter(None, paragraphs)))


def _read(path: Path, verbatim: bool) -> dict[str, tuple[str, ...]]:
    from senone.scoring.transcripts import read_transcripts, spoken
    from senone.text import normalise

    return {
        id_: words if verbatim else spoken(normalise(" ".join(words))) for id_, words in read_transcripts(path).items()
    }


def _read_speakers(path: Path) -> dict[str, str]:
    return {id_: " ".join(name) for id_, name in _read(path, verbatim=True).items()}


def _unmatched_ids(references: Collection[str], hypotheses: Collection[str], path: Path) -> dict[str, list[str]]:
    """The ids that only one side has. They are also named on standard error."""
    missing = [id_ for id_ in references if id_ not in hypotheses]
    unknown = [id_ for id_ in hypotheses if id_ not in references]
    for ids, fate in ((missing, "missing, and counted as deleted"), (unknown, "not in the reference, and not scored")):
        if ids:
            warn(f"{path}: {fate}: {first_few(ids)}")
    return {"missing_ids": missing, "unknown_ids": unknown}
