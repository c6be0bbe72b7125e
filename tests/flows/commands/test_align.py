import shutil
from itertools import pairwise
from operator import eq

import kaldi_native_io
import numpy as np
import soundfile
from praatio import textgrid

from senone.alignment.aligner import Aligner
from senone.alignment.cutting import MAX_SECONDS, cut_recording
from senone.corpus.load import load_corpus
from senone.corpus.records import Utterance
from senone.corpus.settings import CorpusSettings
from senone.language.lexicon import read_lexicon
from senone.recognizer import Recognizer
from tests.flows.commands.using import RATE, clips, join, model_of, read_tsv, refusal, run


def tiers_of(path):
    grid = textgrid.openTextgrid(str(path), includeEmptyIntervals=False, reportingMode="error")
    return {tier.name: tier.entries for tier in grid.tiers}


def test_words_and_phones_with_unknown_and_wrong_words(trained, tiny_corpus, tmp_path):
    (path, _, said), (_, _, others) = clips(tiny_corpus)[:2]
    texts = {
        "right": said,
        "wrong": others,
        "unknown": [*said[:2], "1234", *said[3:]],
        "crammed": said * 30,
    }
    (corpus := tmp_path / "corpus").mkdir()
    for name, words in texts.items():
        shutil.copyfile(path, corpus / f"{name}.mp3")
        (corpus / f"{name}.txt").write_text(" ".join(words).lower())
    result = run("align", model_of(trained), corpus, "--out", tmp_path / "out", status=1)
    assert "crammed do not fit" in result.stderr and "garbage: 1234" in result.stderr
    right, wrong, unknown = (tiers_of(tmp_path / "out" / f"{name}.TextGrid") for name in list(texts)[:3])

    lexicon, heard = read_lexicon(tiny_corpus / "lexicon.txt"), Recognizer.load(model_of(trained)).recognize(path)
    assert [word.label for word in right["words"]] == said
    np.testing.assert_allclose([word[:2] for word in right["words"]], [word[1:3] for word in heard.words], atol=0.05)
    for start, end, word in right["words"]:
        phones = tuple(phone.label for phone in right["phones"] if start <= phone.start < end)
        assert phones in [each.phones for each in lexicon[word]]
    assert unknown["words"][2].label == "1234"
    np.testing.assert_allclose(unknown["words"][2][:2], right["words"][2][:2], atol=0.1)
    confidence, doubt = (np.mean([float(e.label) for e in grid["words confidence"]]) for grid in (right, wrong))
    assert confidence > doubt + 0.2
    assert len((tmp_path / "out" / "words.ctm").read_text().splitlines()) == 2 * len(said) + len(others)
    assert "outside" in refusal("align", model_of(trained), corpus, "--out", corpus)


def test_a_long_recording_is_cut_where_its_transcript_agrees(trained, tiny_corpus, tmp_path):
    parts, never_said = clips(tiny_corpus)[:24], clips(tiny_corpus, "dev")[0][2]
    samples, starts = join(parts, pause=0.4)
    sentences = [said for _, _, said in parts]
    text = [word for said in (*sentences[:8], *sentences[9:15], never_said, *sentences[15:]) for word in said]
    (corpus := tmp_path / "corpus").mkdir()
    soundfile.write(corpus / "talk.wav", samples, RATE)
    (corpus / "talk.txt").write_text(" ".join(text))
    run("align", model_of(trained), corpus, "--out", out := tmp_path / "out")

    mismatches = read_tsv(out / "mismatches.tsv")
    assert {row["mismatch"] for row in mismatches} == {"not in the transcript", "not in the audio"}
    assert [row["words"].split() for row in mismatches if row["words"]] == [never_said]
    longest = max(mismatches, key=lambda row: float(row["end"]) - float(row["start"]))
    assert starts[8] < (float(longest["start"]) + float(longest["end"])) / 2 < starts[9]
    words = [word for word in tiers_of(out / "talk.TextGrid")["words"] if word.label != "<UNK>"]
    placed = [[word.label for word in words if start <= word.start < end] for start, end in pairwise(starts)]
    assert len(placed[8]) <= 1 and sum(map(eq, placed, sentences)) >= 21  # The tiny model misplaces a word or two.

    cut = sorted((u for split in load_corpus(out, CorpusSettings()).splits.values() for u in split), key=lambda u: u.id)
    assert [word for each in cut for word in each.words] == [word.label for word in words]
    for each in cut:
        assert each.end - each.start <= MAX_SECONDS
        assert each.words == tuple(word.label for word in words if each.start <= word.start < word.end <= each.end)
    again = cut_recording(Aligner.load(model_of(trained), text), Utterance("talk", corpus / "talk.wav", tuple(text)))
    assert [(each.id, each.words) for each in again] == [(each.id, each.words) for each in cut]


def test_kaldis_own_code_reads_the_export(trained, tiny_corpus, tmp_path):
    run("export", model_of(trained, "dnn"), tiny_corpus / "dev.tsv", "--out", tmp_path)
    recognizer, parts = Recognizer.load(model_of(trained, "dnn")), clips(tiny_corpus, "dev")
    names = {int(id_): name for name, id_ in map(str.split, (tmp_path / "phones.txt").read_text().splitlines())}
    lexicon = read_lexicon(tiny_corpus / "lexicon.txt")
    for kind in ("ark", "scp"):
        raw, inputs = (
            {key: np.array(value) for key, value in kaldi_native_io.SequentialFloatMatrixReader(table)}
            for table in (f"{kind}:{tmp_path}/{name}.{kind}" for name in ("feats", "inputs"))
        )
        pdfs, phones = (
            dict(iter(kaldi_native_io.SequentialInt32VectorReader(f"{kind}:{tmp_path}/{name}.{kind}")))
            for name in ("pdfs", "phones")
        )
        assert list(raw) == sorted(path.stem for path, _, _ in parts)
        for path, samples, said in parts:
            id_ = path.stem
            np.testing.assert_allclose(raw[id_], recognizer.extractor(samples), atol=1e-3)
            assert len(raw[id_]) == len(inputs[id_]) == len(pdfs[id_]) == len(phones[id_])
            assert next(names[phone] for phone in phones[id_] if names[phone] != "SIL") == lexicon[said[0]][0].phones[0]


def test_the_manifest_names_no_file_for_audio_that_a_command_makes(trained, tiny_corpus, tmp_path):
    path, samples, said = clips(tiny_corpus)[0]
    soundfile.write(tmp_path / "a.wav", samples, RATE)
    (corpus := tmp_path / "corpus").mkdir()
    (corpus / "wav.scp").write_text(f"file {path}\npiped dd if={tmp_path}/a.wav status=none |\n")
    (corpus / "text").write_text("".join(f"{id_} {' '.join(said)}\n" for id_ in ("file", "piped")))
    result = run("align", model_of(trained), corpus, "--out", tmp_path / "out", "--allow-commands")
    assert "Aligned 2 of 2" in result.stdout and "leaves out the 1" in result.stdout
    assert [row["id"] for row in read_tsv(tmp_path / "out" / "manifest.tsv")] == ["file"]
