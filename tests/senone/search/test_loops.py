import numpy as np

from senone.hmm.model import Hmm
from senone.hmm.scores import TABLE
from senone.hmm.tree import monophone_tree
from senone.language.lexicon import Pronunciation
from senone.search.aligner import transcript_graph
from senone.search.loops import repeat_silence
from senone.search.native import BeamSearch
from senone.search.settings import Beams
from senone.search.trellis import alignment_of


def test_a_long_pause_may_pass_through_silence_again():
    hmm = Hmm.untrained(("SIL", "SPN", "a"), monophone_tree(3, 3))
    graph = repeat_silence(transcript_graph([["A", "A"]], {"A": (Pronunciation(("a",)),)}, hmm), 3)
    senones, offsets = [6, 7, 8, 0, 1, 2, 0, 1, 2, 6, 7, 8], np.array([0, 12])
    search = BeamSearch(graph, hmm.transitions, 1, Beams(lattice_beam=0))
    steps, _ = search.best_paths(50 * np.eye(9, dtype="f4")[senones], TABLE, offsets, np.zeros(1, dtype=np.int64))
    assert alignment_of(steps, offsets, graph).frame_senones(hmm.tree).tolist() == senones
