from pathlib import Path

from hypothesis import given, settings
from hypothesis import strategies as st

from senone.corpus.records import Utterance
from senone.corpus.splits import hold_out

SHARES = {"dev": 0.1, "test": 0.1}


def pool(speakers, each):
    return [Utterance(f"{s}-{n}", Path(f"{s}-{n}.wav"), speaker=str(s)) for s in range(speakers) for n in range(each)]


def places(utterances):
    return {each.id: split for split, members in hold_out(utterances, SHARES).items() for each in members}


@settings(derandomize=True, deadline=None, database=None, max_examples=50)
@given(st.integers(1, 40), st.integers(3, 6))
def test_no_split_is_empty_and_enough_speakers_stay_apart(speakers, each):
    splits = hold_out(pool(speakers, each), SHARES)
    assert all(splits.values())
    assert sorted(u.id for members in splits.values() for u in members) == sorted(u.id for u in pool(speakers, each))
    if speakers >= 10:
        assert sum(len({u.speaker for u in members}) for members in splits.values()) == speakers


def test_a_growing_corpus_moves_nobody():
    assert places(pool(50, 2)).items() <= places(pool(300, 3)).items()
    assert places(pool(2, 50)).items() <= places(pool(3, 200)).items()
    assert 0.75 < list(places(pool(1000, 1)).values()).count("train") / 1000 < 0.85


def test_with_few_speakers_a_recording_stays_whole():
    segments = [Utterance(f"{r}-{n}", Path(f"{r}.wav"), (), "one", n, n + 1) for r in range(20) for n in range(5)]
    assert sum(len({u.audio for u in members}) for members in hold_out(segments, SHARES).values()) == 20
