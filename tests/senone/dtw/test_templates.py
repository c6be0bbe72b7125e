from collections import Counter

import numpy as np

from senone.dtw.endpoints import speech_frames
from senone.dtw.settings import DtwSettings
from senone.dtw.templates import PAUSE, Census, Example, aligned_examples, choose_examples
from senone.features.settings import FeatureSettings
from senone.features.spectral import FeatureExtractor
from senone.hmm.alignment import NO_RUNS, Alignment
from senone.hmm.phones import ALONE, FIRST, LAST, POSITIONS, SILENCE


def test_words_and_pauses_are_cut_where_the_aligner_put_them():
    runs = [(SILENCE, 0, 4), (2 * POSITIONS + FIRST, 0, 2), (2 * POSITIONS + FIRST, 1, 1), (3 * POSITIONS + LAST, 0, 3)]
    alignment = Alignment.of([NO_RUNS, np.array([*runs, (4 * POSITIONS + ALONE, 0, 5)])])
    examples = aligned_examples(alignment, [["LOST"], ["<SIL>", "GO", "A"]], {"<SIL>"})
    assert list(examples) == [(PAUSE, 1, 0, 4), ("GO", 1, 4, 10), ("A", 1, 10, 15)]


def chosen(**settings):
    shard = Census.of([Example(word, 0, 0, 50) for word in ["THE"] * 100 + ["CAT"] * 4 + [PAUSE, "UNWANTED"]])
    shards = choose_examples(
        [shard, Census.of([Example("YAK", 0, 0, 50)]), shard], {"THE", "CAT", "YAK"}, DtwSettings(**settings)
    )
    return shards, sum((Counter({word: len(ranks) for word, ranks in each.items()}) for each in shards), Counter())


def test_templates_are_shared_out_within_the_limits():
    assert chosen()[1] == {"THE": 200, "CAT": 8, "YAK": 1}
    assert chosen(max_frames=650)[1] == {"THE": 10, "CAT": 2, "YAK": 1}
    assert chosen(max_frames=100)[1] == {"THE": 2}
    shards, counts = chosen(examples=2)
    assert counts == {"THE": 2, "CAT": 2, "YAK": 1}
    assert shards[0]["THE"].tolist() == shards[2]["THE"].tolist() == [50]


def test_speech_is_found_in_noise_and_in_digital_silence():
    settings, rng = FeatureSettings(), np.random.default_rng(0)
    noise = rng.normal(scale=1e-3, size=24_000).astype(np.float32)
    sound = noise * np.repeat(np.float32([0, 1, 200, 1, 1, 0]), 4000)
    found = speech_frames(FeatureExtractor(settings, 8000)(sound), settings)
    assert set(range(100, 148)) < set(found.tolist()) < set(range(85, 163))
    for nothing in (noise, 0 * noise, noise[:0]):
        assert not len(speech_frames(FeatureExtractor(settings, 8000)(nothing), settings))
