"""A run in the terminal: progress bars, then a table of results."""

import shlex
import shutil
import sys
import threading
from pathlib import Path

from rich.box import SIMPLE_HEAD
from rich.console import Console
from rich.progress import BarColumn, Progress, TaskID, TextColumn, TimeElapsedColumn
from rich.table import Table

from flows.costs import Costs
from flows.messages import printable
from flows.names import by_pass, rate_name
from flows.results import RunResult, SystemResult
from storage.runs import StageRecord

_WARNINGS_SHOWN = 20
_COUNTS, _COSTS = ("Sub", "Del", "Ins"), ("Size", "Training\nCPU", "RTF")


class ProgressBars(Progress):
    """A bar for each running stage, and a line for each that has computed something."""

    def __init__(self, console: Console) -> None:
        columns = TextColumn("{task.description:<24}", markup=False), BarColumn(), TimeElapsedColumn()
        super().__init__(
            *columns, console=console, transient=True, refresh_per_second=4, disable=not console.is_terminal
        )
        self._bars: dict[str, TaskID] = {}
        self._changing = threading.Lock()

    def advanced(self, stage: str, done: int, total: int) -> None:
        with self._changing:
            if stage not in self._bars:
                self._bars[stage] = self.add_task(stage, total=None)
            self.update(self._bars[stage], completed=done, total=total or None)

    def stage_finished(self, record: StageRecord) -> None:
        if self.remove(record.name):
            self.console.print(f"{record.name:<24} {record.seconds:7.1f} s")

    def remove(self, stage: str) -> bool:
        with self._changing:
            if (bar := self._bars.pop(stage, None)) is not None:
                self.remove_task(bar)
            return bar is not None


def plain_console(stderr: bool = False) -> Console:
    """One that prints users' text as it is."""
    return Console(stderr=stderr, markup=False, emoji=False, highlight=False, soft_wrap=True)


def print_warnings(console: Console, result: RunResult) -> None:
    for warning in result.warnings[:_WARNINGS_SHOWN]:
        console.print(f"Warning: {printable(warning)}", style="yellow")
    if len(result.warnings) > _WARNINGS_SHOWN:
        console.print(f"The report lists {len(result.warnings) - _WARNINGS_SHOWN} more warnings.", style="yellow")


def _row(name: str, system: SystemResult, rate: str) -> dict[str, str]:
    test, costs = system.test, Costs(system.parameters, system.training_seconds, system.real_time_factor)
    return {
        "System": name,
        f"Dev\n{rate}": f"{system.dev.error_rate:.1%}",
        f"Test\n{rate}": f"{test.error_rate:.1%}",
        "95%\ninterval": f"{100 * test.interval[0]:.1f}-{test.interval[1]:.1%}",
        **dict(zip(_COUNTS, map(str, (test.substitutions, test.deletions, test.insertions)), strict=True)),
        **dict(zip(_COSTS, costs.cells(), strict=True)),
    }


def _table(console: Console, title: str | None, rows: list[dict[str, str]]) -> Table:
    """Where the terminal is too narrow, whole columns go before a name or a figure is cut. The report has them all."""
    for left_out in ((), _COUNTS, _COUNTS + _COSTS):
        table = Table(title=title, title_justify="left", box=SIMPLE_HEAD, collapse_padding=True, pad_edge=False)
        headers = [header for header in rows[0] if header not in left_out]
        for header in headers:
            table.add_column(header, justify="right" if table.columns else "left", overflow="fold")
        for row in rows:
            table.add_row(*(row[header] for header in headers))
        if console.measure(table, options=console.options.update_width(sys.maxsize)).maximum <= console.width:
            break
    return table


def print_results(console: Console, result: RunResult, audio: Path | None = None) -> None:
    rescores = any(system.rescored for system in result.systems.values())
    for heading, names in by_pass(result.systems).items():
        rows = [_row(name, result.systems[name], rate_name(result.corpus["unit"])) for name in names]
        console.print(_table(console, heading.capitalize() if rescores else None, rows))
    decoders = ", ".join(dict.fromkeys(system.decoder for system in result.systems.values()))
    console.print(f"Size is in parameters, and RTF is decoding time over speech time. Decoder: {decoders}.")
    if result.corpus["speaker_dependent"]:
        console.print("These figures are speaker-dependent: voices in dev or test are also in train.")
    for name, value in result.perplexity.items():
        console.print(f"Dev perplexity of {name}: {value:.1f}")
    cached = sum(stage.cached for stage in result.stages)
    console.print(f"{len(result.stages) - cached} stages computed, {cached} cached.")
    if result.promotion:
        console.print(result.promotion.describe())
    if result.report:
        console.print(f"Report: {result.report}")
    best = min(result.systems.values(), key=lambda system: system.dev.error_rate)
    command = shlex.join([_program(), "transcribe", _short(best.model), _short(audio) if audio else "AUDIO"])
    console.print(f"\nTry the model that did best on dev:\n  {command}")


def _program() -> str:
    return "senone" if shutil.which("senone") else _short(Path(sys.executable).with_name("senone"))


def _short(path: Path) -> str:
    return str(path.relative_to(Path.cwd()) if path.is_relative_to(Path.cwd()) else path)
