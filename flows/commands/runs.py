"""`senone runs` and `senone compare`."""

import json
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from flows.commands.training import WORKSPACE, JsonOption, WorkspaceOption
from flows.messages import printable
from senone.errors import InputError

if TYPE_CHECKING:
    from storage.runs import RunRecord, Runs

_RUN_HELP = "A run's name or id, or RUN:SYSTEM for one of its systems."


def runs(
    workspace: WorkspaceOption = WORKSPACE,
    limit: Annotated[int, Option(min=1, help="Show this many.")] = 20,
    as_json: JsonOption = False,
) -> None:
    """List the workspace's runs, newest first."""
    records = _open(workspace).all()[:limit]
    if as_json:
        print(json.dumps({"runs": [record.model_dump(mode="json") for record in records]}))
        return
    rows = [["Run", "Started", "Seconds", "State", "Corpus", "Computed", "WER on dev/test, or error"]]
    for record in records:
        rates = [f"{name} {each['dev']:.1%}/{each['test']:.1%}" for name, each in record.error_rates.items()]
        computed = sum(not stage.cached for stage in record.stages)
        rows.append(
            [
                record.name,
                f"{record.started.astimezone():%Y-%m-%d %H:%M}",
                "" if record.state in ("running", "crashed") else f"{record.seconds:.0f}",
                record.state,
                Path(record.parameters["corpus"]).name,
                f"{computed} of {len(record.stages)}" if record.state == "completed" else str(computed),
                (record.error or "").partition("\n")[0] or ", ".join(rates),
            ]
        )
    _print_table(rows)


def compare(
    first: Annotated[str | None, Argument(help=_RUN_HELP, show_default="the last completed run but one")] = None,
    second: Annotated[str | None, Argument(help=_RUN_HELP, show_default="the last completed run")] = None,
    workspace: WorkspaceOption = WORKSPACE,
    as_json: JsonOption = False,
) -> None:
    """Show how two runs differ in data, settings and WER, and whether the difference is significant."""
    from flows.comparison import compare_runs
    from senone.scoring.display import describe_comparison

    known = _open(workspace)
    completed = [record.id for record in known.all() if record.state == "completed"]
    if not second and len(completed) < (1 if first else 2):
        raise InputError(f"{workspace} does not have two completed runs to compare.")
    (one, one_system), (other, other_system) = _find(known, first or completed[1]), _find(known, second or completed[0])
    result = compare_runs(known, one, other, (one_system, other_system))
    if as_json:
        print(result.model_dump_json())
        return
    print(f"From {one.name} to {other.name}\n")
    print(f"Data that differ: {', '.join(result.data)}.\n" if result.data else "The data are the same.\n")
    if result.settings:
        settings = [[key, *map(json.dumps, values)] for key, values in result.settings.items()]
        _print_table([["Setting", *result.runs], *settings])
    else:
        print("The settings are the same.")
    rows = [["System", "Split", *result.runs, "Difference, by a paired permutation test"]]
    for each in result.errors:
        verdict = describe_comparison(each.test) if each.test else "no utterances in common"
        verdict += f", on the {each.utterances} utterances in common" if each.test and not each.whole else ""
        rates = [f"{rate:.2%}" for rate in each.error_rates]
        rows.append([" to ".join(dict.fromkeys(each.systems)), each.split, *rates, verdict])
    if result.errors:
        print()
        _print_table(rows)


def _open(workspace: Path) -> "Runs":
    from storage.runs import Runs
    from storage.workspace import Workspace

    return Runs(Workspace.existing(workspace))


def _find(known: "Runs", argument: str) -> tuple["RunRecord", str | None]:
    name, _, system = argument.partition(":")
    record = known.named(name)
    if system and system not in record.error_rates:
        raise InputError(
            f"The run {record.name} has not scored {system}. It has: {', '.join(record.error_rates) or 'none'}."
        )
    return record, system or None


def _print_table(rows: list[list[str]]) -> None:
    """No cell is wrapped or cut, so that names can be copied."""
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for row in rows:
        print(printable("  ".join(map(str.ljust, row, widths)).rstrip()))
