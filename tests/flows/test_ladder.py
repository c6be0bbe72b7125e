"""The GMM systems' options, and real speech, through the command line."""

import os
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import pytest
import soundfile

from senone.acoustic import AcousticModel
from senone.recognizer import Recognizer
from senone.scoring.errors import score
from senone.scoring.transcripts import read_transcripts

FSDD = Path(__file__).parents[3] / "shared" / "corpora" / "fsdd"


def rows(manifest):
    return [line.split("\t") for line in manifest.read_text().splitlines()[1:]]


def test_the_whole_ladder_with_its_options_and_an_estimated_lm(senone, own_corpus, tmp_path):
    (own_corpus / "lm.arpa").unlink()
    sentences = [row[3] for split in ("train", "dev") for row in rows(own_corpus / f"{split}.tsv")]
    (own_corpus / "lm_text.txt").write_text("\n".join(sentences))
    # A speaker with nothing but digital silence leaves a shard with no frames, in training and in decoding.
    soundfile.write(own_corpus / "silent.wav", np.zeros(960_000), 16000)
    for split in ("train", "test"):
        with (own_corpus / f"{split}.tsv").open("a") as manifest:
            print(f"silent-{split}", "silent.wav", "mute", sentences[0], sep="\t", file=manifest)
    settings = (
        "features.pitch=true",
        "mono.covariance=spherical",
        "tri.adaptation=vtln",
        "lda.covariance=full",
        "lm.order=1",
    )
    options = [f"--set={each}" for each in settings]
    result = senone.train(own_corpus, tmp_path / "work", *options, systems="tri,lda,sat,sat+ngram", workers=2)
    systems = result["systems"]
    assert sum("digital silence" in warning for warning in result["warnings"]) == 2
    assert read_transcripts(Path(systems["sat"]["test"]["hypotheses"]))["silent-test"] == ()
    tri, lda = (AcousticModel.load(Path(systems[name]["model"])) for name in ("tri", "lda"))
    assert (tri.front_end.dimension, tri.adaptation, lda.mixtures.gaussians.covariances.shape[1:]) == (
        48,
        "vtln",
        (40, 40),
    )
    assert all(system["dev"]["oracle_error_rate"] <= system["dev"]["error_rate"] < 0.7 for system in systems.values())
    # The larger model has seen the dev sentences, and the first-pass unigram cannot show it.
    assert result["perplexity"]["large_lm"] < result["perplexity"]["lm"] / 3
    assert systems["sat+ngram"]["dev"]["error_rate"] < systems["sat"]["dev"]["error_rate"]

    dev = rows(own_corpus / "dev.tsv")
    own = [row for row in dev if row[2] == dev[0][2]]
    texts = Recognizer.load(systems["sat+ngram"]["model"]).transcribe_speaker([own_corpus / row[1] for row in own])
    scored = read_transcripts(Path(systems["sat+ngram"]["dev"]["hypotheses"]))
    assert texts == [" ".join(scored[row[0]]) for row in own]


def test_a_grammar_replaces_the_lm(senone, own_corpus, own_workspace):
    (own_corpus / "lm.arpa").unlink()
    dev = rows(own_corpus / "dev.tsv")
    (own_corpus / "grammar.jsgf").write_text(
        f"#JSGF V1.0;\ngrammar g;\npublic <s> = {' | '.join(row[3] for row in dev)};\n"
    )
    assert senone.train(own_corpus, own_workspace)["systems"]["tri"]["dev"]["error_rate"] == 0


@pytest.mark.skipif(not FSDD.exists(), reason="needs the Free Spoken Digit Dataset")
def test_real_digits_with_default_settings(senone, tmp_path):
    tri = senone.json("train", FSDD, "--systems", "tri", "--workspace", tmp_path)["systems"]["tri"]
    assert tri["decoder"] == ("k2" if os.environ.get("SENONE_REQUIRE_K2") or find_spec("k2") else "native")
    assert tri["dev"]["error_rate"] < 0.03
    recognizer, dev = Recognizer.load(tri["model"]), rows(FSDD / "dev.tsv")
    alone = score(
        {row[0]: row[3].split() for row in dev}, {row[0]: recognizer.transcribe(FSDD / row[1]).split() for row in dev}
    )
    assert alone.error_rate <= tri["dev"]["error_rate"] + 0.02
