import io
from pathlib import Path
from types import SimpleNamespace

import pytest
from rich.console import Console

from flows.terminal import print_results, print_warnings


def printed(show, width=80, **result):
    console = Console(file=io.StringIO(), width=width, markup=False, soft_wrap=True)
    show(console, SimpleNamespace(**result))
    return console.file.getvalue()


def table(name, errors):
    counts = dict.fromkeys(("substitutions", "deletions", "insertions"), errors)
    split = SimpleNamespace(error_rate=0.222, interval=(0.198, 0.244), **counts)
    costs = {"parameters": 12_300_000, "training_seconds": 9999, "real_time_factor": 0.123}
    system = SimpleNamespace(dev=split, test=split, rescored=False, decoder="k2", model=Path("model"), **costs)
    nothing = {"perplexity": {}, "stages": [], "promotion": None, "report": None}
    text = printed(
        print_results, systems={name: system}, corpus={"unit": "word", "speaker_dependent": False}, **nothing
    )
    return text.partition("Size is in")[0].splitlines()


@pytest.mark.parametrize(
    ("name", "errors", "counts"), [("sat", 1234, ["1234"] * 3), ("tandem-phonological+rnnlm", 12345, [])]
)
def test_the_table_fits_80_columns_and_cuts_nothing(name, errors, counts):
    lines = table(name, errors)
    assert max(map(len, lines)) <= 80
    assert [name, "22.2%", "22.2%", "19.8-24.4%", *counts, "12.3M", "9999", "s", "0.123"] in map(str.split, lines)


def test_a_name_in_a_warning_cannot_steer_the_terminal():
    assert printed(print_warnings, warnings=["a\x1b[2Jé.wav"]) == "Warning: a\\x1b[2Jé.wav\n"
