import csv
import os
import random
from pathlib import Path

import numpy as np
import pyarrow.parquet as pq
import pytest
import soundfile

from senone.corpus.records import Utterance
from tasks.insight import write_suspects
from tasks.shards.insight import CLIP_SECONDS, Suspect, write_clip

AN4 = Path(__file__).parents[3] / "shared" / "corpora" / "an4"


def test_the_ranking_is_exact_in_parquet_and_inert_in_csv(tmp_path):
    ranked = [Suspect("=1+1", None, None, '@SUM(1,"2")'), Suspect("a;=b", -0.5, 1.25, "+ZOË -1")]
    write_suspects(tmp_path, ranked)
    assert [Suspect(**row) for row in pq.read_table(tmp_path / "suspects.parquet").to_pylist()] == ranked
    with (tmp_path / "suspects.csv").open(encoding="utf-8-sig", newline="") as file:
        assert list(csv.reader(file))[1:] == [["'=1+1", "", "", '\'@SUM(1,"2")'], ["a;=b", "-0.5", "1.25", "'+ZOË -1"]]


def test_a_clip_is_the_start_of_its_segment_and_small(tmp_path):
    times = np.arange(40 * 8000) / 8000
    soundfile.write(tmp_path / "long.wav", 0.1 * np.sin(2 * np.pi * np.where(times < 5, 300, 700) * times), 8000)
    write_clip((Utterance("long", tmp_path / "long.wav", start=5), tmp_path / "clip.mp3"))
    samples, rate = soundfile.read(tmp_path / "clip.mp3")
    assert len(samples) / rate == pytest.approx(CLIP_SECONDS, abs=0.2)
    assert np.abs(np.fft.rfft(samples[:rate])).argmax() == 700
    assert (tmp_path / "clip.mp3").stat().st_size < 80_000


@pytest.mark.skipif(not (AN4.is_dir() and "SENONE_SLOW_TESTS" in os.environ), reason="Needs AN4 and SENONE_SLOW_TESTS.")
@pytest.mark.parametrize("seed", [2, 3])
def test_nine_in_ten_swapped_transcripts_are_among_the_most_suspect_tenth(senone, tmp_path, seed):
    corpus = tmp_path / "an4"
    corpus.mkdir()
    for path in set(AN4.iterdir()) - {AN4 / "train.tsv"}:
        (corpus / path.name).symlink_to(path)
    header, *rows = (line.split("\t") for line in (AN4 / "train.tsv").read_text().splitlines())
    swapped = random.Random(seed).sample(rows, len(rows) // 40 * 2)
    for one, other in zip(swapped[::2], swapped[1::2], strict=True):
        one[3], other[3] = other[3], one[3]
    (corpus / "train.tsv").write_text("".join("\t".join(row) + "\n" for row in (header, *rows)))
    options = "--systems", "tri", "--set", "search.engine=native", "--workspace", tmp_path / "workspace"
    report = Path(senone.json("train", corpus, *options)["report"])
    with report.with_name("suspects.csv").open(encoding="utf-8-sig", newline="") as file:
        ranked = [row["id"] for row in csv.DictReader(file)]
    found = {row[0] for row in swapped} & set(ranked[: len(rows) // 10])
    print(f"{len(found)} of {len(swapped)} swapped transcripts are among the most suspect tenth.")
    assert len(found) >= 0.9 * len(swapped)
