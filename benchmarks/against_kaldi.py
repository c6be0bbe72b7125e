"""Senone and Kaldi on the same files and cores: time, memory and WER, stage by stage."""

import json
import shutil
from collections import defaultdict
from itertools import pairwise
from pathlib import Path
from typing import Any

from benchmarks.corpora import unpack
from benchmarks.kaldi import Kaldi, parser_with_kaldi_options
from benchmarks.measure import Usage, print_table, run_senone
from storage.workspace import Workspace

# Senone's stages, by the first part of their names, as Kaldi's.
_GROUPS = dict.fromkeys(("features", "cmvn"), "features") | dict.fromkeys(
    ("lexicon", "lm", "vocabulary", "perplexity"), "language"
)
_GROUPS |= dict.fromkeys(("fbank", "tree"), "inputs/chain")
_SYSTEM_GROUPS = {"train": "train", "graph": "graph", "decode": "decode", "tune": "score", "score": "score"}
_OTHER = "start-up, models, report"
_VARIANTS = {
    "k2": (("--set", "search.engine=k2"), {}),
    "native": (("--set", "search.engine=native"), {}),
    "no-server": (("--set", "search.engine=k2"), {"PREFECT_API_URL": ""}),
}


def main() -> None:
    parser = parser_with_kaldi_options(__doc__)
    parser.add_argument("--systems", default="mono,tri,lda,sat")
    parser.add_argument("--variants", default="k2,native", help=f"Senone's runs, of {', '.join(_VARIANTS)}")
    parser.add_argument("--keep-kaldi", action="store_true", help="while tuning: reuse Kaldi's last run in the folder")
    options = parser.parse_args()
    corpus, systems = unpack(options.corpus, options.work / "corpus"), options.systems.split(",")
    kaldi = Kaldi(options.work / "kaldi", options)
    record = kaldi.folder / "usage.json"
    if not options.keep_kaldi:
        stages = kaldi.run(corpus, systems)
        record.write_text(json.dumps({name: [each.wall, each.cpu, each.memory] for name, each in stages.items()}))
    theirs = {name: Usage(*figures) for name, figures in json.loads(record.read_text()).items()}
    for variant in options.variants.split(","):
        workspace, (arguments, environment) = options.work / variant, _VARIANTS[variant]
        shutil.rmtree(workspace, ignore_errors=True)
        usage, result = run_senone(corpus, workspace, "--systems", options.systems, *arguments, environment=environment)
        print(f"Senone: {variant}\n")
        _print_usage(theirs, usage, workspace)
        _print_errors(kaldi, result)


def _print_usage(theirs: dict[str, Usage], total: Usage, workspace: Path) -> None:
    spans = _spans(workspace)
    ours = _share_out(total, spans)
    rows = [_row(name, theirs.get(name), ours[name]) for name in (*theirs, _OTHER)]
    trained = [name for name in theirs if name.startswith("train/")]
    for name in trained[1:]:
        until = [usage for stage, usage in theirs.items() if list(theirs).index(stage) <= list(theirs).index(name)]
        end = max(end for group, _, end in spans if group == name)
        samples = [sample for sample in total.samples if sample.time <= end]
        so_far = Usage(end - samples[0].time, samples[-1].cpu, max(sample.memory for sample in samples))
        rows.append(_row(f"from the start to the end of {name}", _sum(until), so_far))
    rows.append(_row("**whole job**", _sum(list(theirs.values())), total))
    print_table(["Stage", "Kaldi wall s", "CPU s", "GB", "Senone wall s", "CPU s", "GB", "Times faster"], rows)


def _spans(workspace: Path) -> list[tuple[str, float, float]]:
    spans = []
    for artifact in Workspace(workspace).artifacts():
        kind, *rest = artifact.identity.stage.split("/")
        system = "chain" if rest == ["low_rate"] else "".join(rest[:1])
        group = f"{_SYSTEM_GROUPS[kind]}/{system}" if kind in _SYSTEM_GROUPS else _GROUPS.get(kind, _OTHER)
        spans.append((group, artifact.created.timestamp() - artifact.seconds, artifact.created.timestamp()))
    return spans


def _share_out(total: Usage, spans: list[tuple[str, float, float]]) -> dict[str, Usage]:
    """Senone's stages overlap, so each moment is shared equally among those of Kaldi's that are running."""
    shares: dict[str, Usage] = defaultdict(Usage)
    for before, after in pairwise(total.samples):
        middle = (before.time + after.time) / 2
        running = {group for group, start, end in spans if start <= middle < end} - {_OTHER} or {_OTHER}
        for share in map(shares.__getitem__, running):
            share.wall += (after.time - before.time) / len(running)
            share.cpu += max(after.cpu - before.cpu, 0) / len(running)
            share.memory = max(share.memory, after.memory)
    return shares


def _sum(usages: list[Usage]) -> Usage:
    return Usage(
        sum(each.wall for each in usages), sum(each.cpu for each in usages), max(each.memory for each in usages)
    )


def _row(name: str, theirs: Usage | None, ours: Usage) -> list[str]:
    def cells(usage: Usage | None) -> list[str]:
        return [f"{usage.wall:.1f}", f"{usage.cpu:.1f}", f"{usage.memory / 1e9:.1f}"] if usage else [""] * 3

    return [name, *cells(theirs), *cells(ours), f"{theirs.wall / ours.wall:.1f}" if theirs and ours.wall else ""]


def _print_errors(kaldi: Kaldi, result: dict[str, Any]) -> None:
    rows = [
        [name]
        + [f"{kaldi.error_rate(name, split):.1%}" for split in ("dev", "test")]
        + [f"{system[split]['error_rate']:.1%}" for split in ("dev", "test")]
        for name, system in result["systems"].items()
    ]
    print_table(["WER", "Kaldi dev", "test", "Senone dev", "test"], rows)


if __name__ == "__main__":
    main()
