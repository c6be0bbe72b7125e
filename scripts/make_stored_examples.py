"""Write `tests/stored/VERSION`: a tiny workspace and a network's model, from the bundled synthetic corpus.

    python scripts/make_stored_examples.py

Later versions must still read them. So run this for each release, and leave the folders of earlier ones as they are.
"""

import json
import os
import shutil
import subprocess
import sys
import tempfile
from importlib.metadata import version
from pathlib import Path
from typing import Any

from benchmarks.faults import cut_corpus
from flows.commands.train import DEMO_CORPUS
from senone.scoring.transcripts import read_transcripts

STORED = Path(__file__).parents[1] / "tests" / "stored"
_UTTERANCES = {"train": 10, "dev": 2, "test": 2}
_NETWORK = "tdnn+rnnlm"
_RECIPE = """\
mono: {iterations: 8, gaussians: 120}
tri: {iterations: 3, senones: 110, gaussians: 120}
lda: {iterations: 3, senones: 110, gaussians: 120, dimension: 20}
sat: {iterations: 3, senones: 110, gaussians: 120}
tdnn: {epochs: 30, width: 24}
rnnlm: {epochs: 2, width: 8, embedding: 8}
search: {engine: native, lattice_beam: 3}
"""
# The report is large and nothing reads it again. The others hold this machine's paths, and only save time.
_LEFT_OUT = "report", "examples", "suspects", "file_digests.json", "audio_headers.json", "*.lock"


def write_corpus(folder: Path) -> None:
    """The first utterances of each split, with no language model, so that the graph has their words alone."""
    (cut_corpus(folder, _UTTERANCES) / "lm.arpa").unlink()
    (folder / "recipe.yaml").write_text(_RECIPE)


def train(home: Path, system: str, *options: str) -> dict[str, Any]:
    command = [str(Path(sys.executable).with_name("senone")), "train", "corpus", "--recipe", "corpus/recipe.yaml"]
    command += ["--systems", system, "--workers", "1", "--json", *options]
    environment = {name: value for name, value in os.environ.items() if not name.startswith("PREFECT_")}
    output = subprocess.check_output(command, cwd=home, env=environment | {"PREFECT_HOME": str(home / "prefect")})
    return json.loads(output)["systems"][system]


def main() -> None:
    with tempfile.TemporaryDirectory() as temporary:
        home = Path(temporary).resolve()
        write_corpus(home / "corpus")
        results, made = {"workspace/current": train(home, "sat", "--promote")}, home / "made"
        workspace = made / "workspace"
        shutil.copytree(home / "senone-workspace", workspace, symlinks=True, ignore=shutil.ignore_patterns(*_LEFT_OUT))
        for record in workspace.glob("runs/*.json"):
            record.write_text(record.read_text().replace(f"{home}/", ""))
        results["network"] = train(home, _NETWORK)
        shutil.copytree(results["network"]["model"], made / "network")

        words = {model: read_transcripts(Path(each["test"]["hypotheses"])) for model, each in results.items()}
        texts = {model: {id_: " ".join(said) for id_, said in each.items()} for model, each in words.items()}
        (made / "words.json").write_text(json.dumps(texts, indent=1) + "\n")
        for id_ in words["network"]:
            shutil.copyfile(DEMO_CORPUS / "audio" / f"{id_}.mp3", made / f"{id_}.mp3")

        files = [path for path in made.rglob("*") if path.is_file()]
        places = [os.fsencode(each) for each in (home, sys.prefix, DEMO_CORPUS.parents[1])]
        if leaks := [str(path) for path in files if any(place in path.read_bytes() for place in places)]:
            sys.exit(f"These files hold a path of this machine: {', '.join(leaks)}")
        shutil.rmtree(folder := STORED / version("senone"), ignore_errors=True)
        shutil.copytree(made, folder, symlinks=True)
        print(f"{folder} has {len(files)} files, of {sum(path.stat().st_size for path in files) / 1e3:.0f} kB.")


if __name__ == "__main__":
    main()
