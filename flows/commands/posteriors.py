"""`senone posteriors`: Tandem against the CRF, as Morris and Fosler-Lussier compare them."""

import json
from typing import TYPE_CHECKING, Any

from flows.commands.training import (
    WORKSPACE,
    CorpusArgument,
    JsonOption,
    RecipeOption,
    SchedulerOption,
    SetOption,
    WorkersOption,
    WorkspaceOption,
    read_choices,
)

if TYPE_CHECKING:
    from rich.table import Table

    from flows.results import SplitResult

_INPUTS = {"phones": "Phones", "phonological": "Phonological", "combined": "Combined", "top39": "Top 39"}
# Each system's inputs and model.
ROWS = {
    **{f"{model.lower()}-{key}": (inputs, model) for key, inputs in _INPUTS.items() for model in ("Tandem", "CRF")},
    "crf-transitions": ("Combined", "CRF with transition features"),
}


def posteriors(
    corpus: CorpusArgument,
    recipe: RecipeOption = None,
    assignments: SetOption = None,
    workspace: WorkspaceOption = WORKSPACE,
    workers: WorkersOption = None,
    scheduler: SchedulerOption = None,
    as_json: JsonOption = False,
) -> None:
    """Recognise phones by Tandem and by the CRF, from the posteriors of phones and of phonological features."""
    parameters: dict[str, Any] = read_choices(",".join(ROWS), recipe, ["unit=phone", *(assignments or ())]) | {
        "corpus": str(corpus.expanduser().resolve()),
        "workspace": str(workspace.expanduser().resolve()),
        "workers": workers,
        "scheduler": scheduler,
        "force": [],
    }
    from flows.launch import launch
    from flows.terminal import plain_console, print_warnings

    console = plain_console(stderr=True)
    result = launch("train", parameters, console)
    print_warnings(console, result)
    if as_json:
        whole = result.model_dump(mode="json")
        for name, system in result.systems.items():
            whole["systems"][name]["dev"] |= measures(system.dev)
            whole["systems"][name]["test"] |= measures(system.test)
        print(json.dumps(whole))
    else:
        plain_console().print(table({name: (each.dev, each.test) for name, each in result.systems.items()}))
        print(f"All but the first figure are on test. Report: {result.report}")


def measures(result: "SplitResult") -> dict[str, float]:
    """Accuracy counts insertions against a system. Precision is the share of the recognised phones that are right."""
    right = result.words - result.substitutions - result.deletions
    recognised = right + result.substitutions + result.insertions
    return {"accuracy": 1 - result.error_rate, "precision": right / max(recognised, 1)}


def table(results: "dict[str, tuple[SplitResult, SplitResult]]") -> "Table":
    """From each system's results on dev and on test."""
    from rich.box import SIMPLE_HEAD
    from rich.table import Table

    headers = "Inputs", "Model", "Dev accuracy", "Accuracy", "Precision", "Ins", "Del"
    rows = Table(*headers, box=SIMPLE_HEAD, collapse_padding=True, pad_edge=False)
    for column in rows.columns[2:]:
        column.justify = "right"
    for name, labels in ROWS.items():
        dev, test = results[name]
        rates = measures(dev)["accuracy"], *measures(test).values()
        rows.add_row(*labels, *(f"{rate:.1%}" for rate in rates), str(test.insertions), str(test.deletions))
    return rows
