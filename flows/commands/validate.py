"""`senone validate`."""

import json
from dataclasses import asdict
from pathlib import Path
from typing import Annotated

import typer

from flows.messages import printable
from senone.urls import as_path


def validate(
    corpus: Annotated[Path, typer.Argument(parser=as_path, help="A corpus's folder or URL, or one manifest.")],
    as_json: Annotated[bool, typer.Option("--json", help="Print one JSON object.")] = False,
    strict: Annotated[bool, typer.Option("--strict", help="Fail on warnings too.")] = False,
    allow_commands: Annotated[
        bool, typer.Option("--allow-commands", help="Run unknown wav.scp commands in a shell.")
    ] = False,
) -> None:
    """Report every problem of a corpus at once. Fails if one of them would stop training."""
    from senone.corpus.settings import CorpusSettings
    from senone.validation import validate_corpus

    found = validate_corpus(corpus, CorpusSettings(allow_commands=allow_commands))
    errors = sum(problem.fatal for problem in found.problems)
    splits = {
        split: {
            "utterances": len(utterances),
            "speakers": len({utterance.speaker for utterance in utterances} - {None}),
            "words": sum(len(utterance.words) for utterance in utterances),
            "seconds": round(sum(found.durations[split]), 3),
        }
        for split, utterances in found.splits.items()
    }
    files = {name: str(path) for name in ("lexicon", "lm", "lm_text", "grammar") if (path := getattr(found, name))}
    if as_json:
        summary = {
            "ok": not errors,
            "splits": splits,
            "sample_rate": found.sample_rate,
            "speaker_dependent": found.speaker_dependent,
            "long_recordings": sorted(found.long),
            "files": files,
            "problems": [asdict(problem) for problem in found.problems],
        }
        typer.echo(json.dumps(summary, indent=2))
    else:
        lines = [f"{'error' if problem.fatal else 'warning'}: {problem}" for problem in found.problems]
        if found.splits["train"]:
            lines += [
                f"{split}: {size['utterances']} utterances, {size['speakers']} named speakers, "
                f"{size['words']} words, {size['seconds'] / 60:.1f} min"
                for split, size in splits.items()
            ]
            lines += [f"{name}: {path}" for name, path in files.items()]
            lines.append(f"sample rate: {found.sample_rate} Hz")
            if found.long:
                then = "" if all(found.splits.values()) else ", and then hold out the missing splits"
                lines.append(f"Training will cut {len(found.long)} long recordings into aligned utterances{then}.")
            if found.speaker_dependent:
                lines.append("Results will be speaker-dependent: voices in dev or test may also be in train.")
        verdict = "Mend the errors before training." if errors else "The corpus can be trained on."
        lines.append(f"Errors: {errors}. Warnings: {len(found.problems) - errors}. {verdict}")
        typer.echo("\n".join(map(printable, lines)))
    if errors or (strict and found.problems):
        raise typer.Exit(1)
