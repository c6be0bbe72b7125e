from pathlib import Path

import pytest

from senone.alignment.kaldi_archives import in_kaldi_order
from senone.corpus.records import Utterance


@pytest.mark.parametrize(
    ("speakers", "ids"),
    [
        ({"1": "ana", "2": "ana", "3": "ben"}, ["1", "2", "3"]),
        ({"1": None, "2": None}, ["1", "2"]),
        ({"1": "ben", "2": "ana", "3": "ben", "4": None}, ["4", "ana-2", "ben-1", "ben-3"]),
        ({"x": "ana-b", "y": "ana"}, ["ana!y", "ana-b!x"]),
    ],
)
def test_ids_sort_as_their_speakers_do(speakers, ids):
    utterances = [Utterance(id_, Path("a.wav"), speaker=speaker) for id_, speaker in speakers.items()]
    assert [each.id for each in in_kaldi_order(utterances)] == ids
