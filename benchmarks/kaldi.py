"""Kaldi's stock recipe, a measured stage at a time."""

import argparse
import os
import shutil
import sys
from collections.abc import Sequence
from pathlib import Path

from benchmarks.corpora import read
from benchmarks.measure import Usage, measure

LADDER = ("mono", "tri", "lda", "sat")
_SCRIPTS = {"tri": "train_deltas.sh", "lda": "train_lda_mllt.sh", "sat": "train_sat.sh"}


def parser_with_kaldi_options(description: str | None) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=description, formatter_class=argparse.ArgumentDefaultsHelpFormatter)
    parser.add_argument("corpus", type=Path)
    parser.add_argument("work", type=lambda text: Path(text).resolve(), help="a folder for everything that is made")
    parser.add_argument("--leaves", type=int, default=1800, help="Kaldi's")
    parser.add_argument("--gaussians", type=int, default=9000, help="Kaldi's")
    parser.add_argument("--beam", type=float, default=13, help="Kaldi's, for GMMs")
    parser.add_argument("--mono-utterances", type=int, default=0, help="Kaldi's; 0 is all")
    parser.add_argument("--chain-leaves", type=int, default=400, help="Kaldi's")
    parser.add_argument("--chain-epochs", type=int, default=4, help="Kaldi's")
    parser.add_argument("--chain-unperturbed", action="store_true", help="Kaldi's chain model trains at one speed")
    return parser


class Kaldi:
    def __init__(self, folder: Path, options: argparse.Namespace) -> None:
        if not {"KALDI_BIN", "KALDI_EGS"} <= os.environ.keys():
            sys.exit("Set KALDI_BIN and KALDI_EGS, as docs/benchmarks.md says.")
        self.folder, self.options = folder, options

    def stage(self, *arguments: object) -> Usage:
        return measure(["bash", Path(__file__).with_suffix(".sh"), *arguments], self.folder)[0]

    def run(self, corpus: Path, systems: Sequence[str]) -> dict[str, Usage]:
        """From audio to scores, in an empty folder."""
        shutil.rmtree(self.folder, ignore_errors=True)
        self.folder.mkdir(parents=True)
        options = self.options
        stages = {
            "features": self.stage("features", corpus, read(corpus).sample_rate),
            "language": self.stage("language", corpus),
            "train/mono": self.stage("mono", options.mono_utterances),
        }
        last = max(LADDER.index("sat" if system == "chain" else system) for system in systems)
        for index, system in enumerate(LADDER[1 : last + 1]):
            sizes = options.leaves, options.gaussians
            stages[f"train/{system}"] = self.stage("tied", _SCRIPTS[system], LADDER[index], system, *sizes)
        if "chain" in systems:
            train = "train" if options.chain_unperturbed else "train_sp"
            stages["inputs/chain"] = self.stage("chain_inputs", options.chain_leaves, train)
            stages["train/chain"] = self.stage("chain", options.chain_epochs, train)
        for system in systems:
            stages[f"graph/{system}"] = self.stage("graph", system)
            stages[f"decode/{system}"] = self.stage("decode", system, options.beam, "dev", "test")
            stages[f"score/{system}"] = self.stage("score", system, "dev", "test")
        return stages

    def errors(self, system: str, split: str) -> tuple[int, int]:
        """Word errors, and words."""
        errors, words = map(int, (self.folder / "exp" / system / f"errors.{split}").read_text().split())
        return errors, words

    def error_rate(self, system: str, split: str) -> float:
        errors, words = self.errors(system, split)
        return errors / words
