"""For the tests of commands that use a finished model. They run in this process, which has the kernels loaded."""

import csv
from pathlib import Path

import numpy as np
import soundfile
from rapidfuzz.distance import Levenshtein
from typer.testing import CliRunner

from flows.cli import app
from senone.errors import InputError

RATE = 16000


def run(*arguments, status=0):
    result = CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)
    assert result.exit_code == status, result.stderr
    return result


def refusal(*arguments):
    try:
        run(*arguments)
    except InputError as error:
        return str(error)
    raise AssertionError("The command was not refused.")


def model_of(trained, system="tri"):
    return Path(trained["systems"][system]["model"])


def read_tsv(path):
    with path.open(encoding="utf-8", newline="") as file:
        return list(csv.DictReader(file, delimiter="\t"))


def clips(corpus, split="train"):
    """The path, samples and words of each utterance."""
    rows = [(corpus / row["audio"], row["text"].upper().split()) for row in read_tsv(corpus / f"{split}.tsv")]
    return [(path, soundfile.read(path, dtype="float32")[0], words) for path, words in rows]


def join(parts, pause):
    """Clips with digital silence after each: their samples, and when each starts."""
    padded = [np.pad(samples, (0, round(pause * RATE))) for _, samples, _ in parts]
    return np.concatenate(padded), np.cumsum([0, *map(len, padded)]) / RATE


def error_rate(parts, words):
    reference = [word for _, _, said in parts for word in said]
    return Levenshtein.distance(reference, list(words)) / len(reference)
