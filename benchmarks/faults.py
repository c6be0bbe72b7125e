"""Disturb training at random moments, and check that the next run still gives the undisturbed hypotheses.

python -m benchmarks.faults --faults 56 [--seed 0] [--small-disk FOLDER]

Everything is real: `senone up` with a database of its own, Dask worker processes, and the command line. Linux only.
"""

import argparse
import json
import os
import random
import shutil
import signal
import subprocess
import sys
import tempfile
import time
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path

import httpx
import psutil

DEMO_CORPUS = Path(__file__).parent.parent / "flows" / "demo_corpus"
SENONE = str(Path(sys.executable).with_name("senone"))
_UTTERANCES = {"train": 64, "dev": 14, "test": 14}
_RECIPE = """\
mono: {iterations: 8}
tri: {iterations: 4, realign_every: 2}
dnn: {epochs: 3, width: 64, layers: 2}
search: {engine: native}
"""
_NEURAL_SHARE = 0.2  # Of the cases.
_PATIENCE_SECONDS = 900

Hypotheses = dict[tuple[str, str], str]  # By system and split.


def hypotheses_of(result: dict) -> Hypotheses:
    return {
        (name, split): Path(system[split]["hypotheses"]).read_text()
        for name, system in result["systems"].items()
        for split in ("dev", "test")
    }


@dataclass
class Case:
    """One workspace, and the runs in it."""

    corpus: Path
    workspace: Path
    systems: str
    environment: dict[str, str]
    chance: random.Random
    server: int | None = None  # The process id of `senone up`.
    small_disk: bool = False
    runs: list[subprocess.Popen[str]] = field(default_factory=list)

    def start(self) -> subprocess.Popen[str]:
        options = ["--workspace", self.workspace, "--systems", self.systems, "--recipe", self.corpus / "recipe.yaml"]
        command = [SENONE, "train", str(self.corpus), *map(str, options), "--workers", "1", "--json"]
        pipe = subprocess.PIPE
        self.runs.append(subprocess.Popen(command, env=self.environment, stdout=pipe, stderr=pipe, text=True))
        return self.runs[-1]

    def finish(self, run: subprocess.Popen[str]) -> tuple[dict | None, str]:
        """The run's result, or None and its last words."""
        output, errors = run.communicate(timeout=_PATIENCE_SECONDS)
        return (None if run.returncode else json.loads(output)), errors

    def committed(self) -> list[Path]:
        return sorted(path.parent for path in self.workspace.glob("artifacts/**/_manifest.json"))

    def await_random_moment(self, run: subprocess.Popen[str], stages: int) -> None:
        """Chosen by progress, not by the clock, so that a fault lands inside the run on a machine of any speed."""
        wanted = self.chance.randrange(1, stages - 1)
        if self.chance.random() < 0.3:  # These are short on a tiny corpus, but long on a real one.
            system = self.chance.choice(["mono", *self.systems.split(",")])
            reached: Callable[[], object] = lambda: any(self.workspace.glob(f"artifacts/train/{system}/*/_*"))  # noqa: E731
        else:
            reached = lambda: len(self.committed()) >= wanted  # noqa: E731
        while run.poll() is None:
            with suppress(FileNotFoundError):  # A folder went while it was being listed.
                if reached():
                    break
            time.sleep(0.05)
        time.sleep(self.chance.uniform(0, 0.3))


def kill_flow(case: Case) -> None:
    case.runs[0].kill()


def kill_worker(case: Case) -> None:
    _kill_child(case.runs[0].pid, "spawn_main")


def kill_server(case: Case) -> None:
    assert case.server
    _kill_child(case.server, "server")


def fill_disk(case: Case) -> None:
    """Until the run ends. With no small disk to fill, a limit on the size of files makes its writes fail instead."""
    if case.small_disk:
        ballast = case.workspace / "ballast"
        while case.runs[0].poll() is None:  # The run frees space as it goes.
            with suppress(OSError), ballast.open("ab", buffering=0) as file:
                while file.write(bytes(1 << 20)):
                    pass
            time.sleep(0.02)
        ballast.unlink()
    else:
        run, size = psutil.Process(case.runs[0].pid), case.chance.randrange(4096)
        for process in (run, *run.children(recursive=True)):
            with suppress(psutil.NoSuchProcess):
                process.rlimit(psutil.RLIMIT_FSIZE, (size, size))


def delete_artifact(case: Case) -> None:
    folder = case.chance.choice(case.committed())
    if case.chance.random() < 0.5:
        shutil.rmtree(folder, ignore_errors=True)
    else:
        case.chance.choice(_files(folder)).unlink()


def truncate_artifact(case: Case) -> None:
    path = case.chance.choice(_files(case.chance.choice(case.committed())))
    os.truncate(path, case.chance.randrange(path.stat().st_size))


def second_run(case: Case) -> None:
    """It has already been started, at about the same time as the first."""


FAULTS = [kill_flow, kill_worker, kill_server, fill_disk, delete_artifact, truncate_artifact, second_run]
_SURVIVABLE = (kill_worker, kill_server, second_run)  # Even the disturbed run must finish.


def _files(folder: Path) -> list[Path]:
    return sorted(path for path in folder.iterdir() if path.is_file() and path.stat().st_size)


def _kill_child(parent: int, word: str) -> None:
    for child in psutil.Process(parent).children():
        with suppress(psutil.NoSuchProcess):
            if word in " ".join(child.cmdline()).replace("flows.server", ""):
                child.kill()


def try_fault(case: Case, fault: Callable[[Case], None], expected: Hypotheses, stages: int) -> tuple[str, str | None]:
    """What became of the disturbed run, and what is wrong, if anything. `stages` is how many an undisturbed run has."""
    try:
        run = case.start()
        if fault is second_run:
            time.sleep(case.chance.uniform(0, 2))
            case.start()
        else:
            case.await_random_moment(run, stages)
        if run.poll() is not None:
            return "ended early", f"the run ended before the fault: {case.finish(run)[1]}"
        fault(case)
        disturbed = [case.finish(each) for each in case.runs]
        fate = "finished" if all(result for result, _ in disturbed) else "stopped"
        if fate == "stopped" and fault in _SURVIVABLE:
            return fate, "the run should have survived: " + "".join(errors for _, errors in disturbed)
        result, errors = case.finish(case.start())
        if result is None:
            return fate, f"the next run failed: {errors}"
        found = hypotheses_of(result)
        return fate, None if all(found[key] == expected[key] for key in found) else "the hypotheses differ"
    finally:
        for each in case.runs:
            each.kill()


@contextmanager
def senone_up(folder: Path, environment: dict[str, str]) -> Iterator[tuple[int, str]]:
    """Its process id and its address."""
    command = [SENONE, "up", "--port", "0"]
    with subprocess.Popen(command, cwd=folder, env=environment, stdout=subprocess.PIPE, text=True) as up:
        try:
            assert up.stdout
            yield up.pid, next(line.split()[-1] for line in up.stdout if line.startswith("Senone is up"))
        finally:
            up.send_signal(signal.SIGTERM)


def cut_corpus(folder: Path, utterances: dict[str, int] = _UTTERANCES) -> Path:
    """A few minutes of the bundled synthetic corpus, with a recipe that trains in seconds."""
    (folder / "audio").mkdir(parents=True)
    for split, count in utterances.items():
        lines = (DEMO_CORPUS / f"{split}.tsv").read_text().splitlines(keepends=True)[: count + 1]
        (folder / f"{split}.tsv").write_text("".join(lines))
        for audio in (line.split("\t")[1] for line in lines[1:]):
            shutil.copyfile(DEMO_CORPUS / audio, folder / audio)
    for name in ("lexicon.txt", "lm.arpa"):
        shutil.copyfile(DEMO_CORPUS / name, folder / name)
    (folder / "recipe.yaml").write_text(_RECIPE)
    return folder


def _count_running(url: str) -> int:
    running = {"flow_runs": {"state": {"type": {"any_": ["RUNNING"]}}}}
    return httpx.post(f"{url}/api/flow_runs/count", json=running, timeout=60, trust_env=False).json()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--faults", type=int, default=8 * len(FAULTS))
    parser.add_argument("--seed", type=int, default=0, help="Of the first case. Each case has the next.")
    parser.add_argument("--small-disk", type=Path, help="A file system that may be filled, such as a 64 MB tmpfs.")
    options = parser.parse_args()
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # So that the server is stopped too.
    tally: Counter[tuple[str, str]] = Counter()
    failures = 0
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        environment = {key: value for key, value in os.environ.items() if not key.startswith("PREFECT_")}
        environment["PREFECT_HOME"] = str(folder / "prefect")
        corpus = cut_corpus(folder / "corpus")
        with senone_up(folder, environment) as (server, url):
            expected: Hypotheses = {}
            stages = {}
            for systems in ("tri", "tri,dnn"):
                case = Case(corpus, folder / "undisturbed", systems, environment, random.Random())
                result, errors = case.finish(case.start())
                if result is None:
                    sys.exit(errors)
                expected, stages[systems] = hypotheses_of(result), len(result["stages"])
            for seed in range(options.seed, options.seed + options.faults):
                chance, fault = random.Random(seed), FAULTS[seed % len(FAULTS)]
                systems = "tri,dnn" if chance.random() < _NEURAL_SHARE else "tri"
                with tempfile.TemporaryDirectory(dir=options.small_disk or folder) as workspace:
                    case = Case(corpus, Path(workspace), systems, environment, chance, server, bool(options.small_disk))
                    fate, problem = try_fault(case, fault, expected, stages[systems])
                if not problem and (left := _count_running(url)):
                    problem = f"{left} runs are still Running"
                tally[fault.__name__, fate] += 1
                failures += bool(problem)
                print(f"{seed:4} {fault.__name__:<18} {systems:<8} {fate:<9} {problem or 'ok'}", flush=True)
    for (fault_name, fate), count in sorted(tally.items()):
        print(f"{fault_name:<18} the disturbed run {fate}: {count}")
    print(f"{options.faults - failures} of {options.faults} faults left the hypotheses as they were.")
    sys.exit(bool(failures))


if __name__ == "__main__":
    main()
