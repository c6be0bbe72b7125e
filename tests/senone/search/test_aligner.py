from dataclasses import replace
from types import SimpleNamespace

import numpy as np

from senone.language.acceptor import transcript_acceptor
from senone.search.aligner import align, flat_start, transcript_graph

AS_GIVEN = SimpleNamespace(scores=lambda frames: frames, subsampling=1)


def test_alignment_is_the_best_of_all_and_an_impossible_one_is_left_out(world):
    transcripts = [["AB", "ABC", "AB"], ["SEA", "A"], [], ["A"]]
    graph = transcript_graph(transcripts, world.lexicon, world.hmm, world.usage)
    length = len(world.scores)
    alignment = align(
        graph, world.hmm, AS_GIVEN, np.tile(world.scores, (3, 1)), np.array([0, 1, 2, 3, 3]) * length, 1000
    )
    assert alignment.aligned.tolist() == [False, True, True, False]
    for index in (1, 2):
        acceptor = transcript_acceptor([[world.words.index(word) for word in transcripts[index]]])
        paths = [
            (senones, cost, *world.best_timing(senones))
            for _, _, senones, cost in replace(world, acceptor=acceptor).paths()
        ]
        senones, _, _, durations = min(paths, key=lambda path: path[1] + path[2] / 10)
        own = alignment.of_utterances(slice(index, index + 1))
        assert tuple(own.senones(world.hmm.tree)) == senones
        np.testing.assert_array_equal(own.durations, durations)


def test_a_beam_too_narrow_is_widened(world):
    graph = transcript_graph([["ABC"]], world.lexicon, world.hmm)
    scores = np.zeros((3 * world.hmm.num_steps, world.scores.shape[1]), dtype="f4")
    scores[:, graph.state_senones[graph.state_phones == 0]] = 8  # Silence beckons, but there is no time for it.
    offsets = np.array([0, len(scores)])
    assert not align(graph, world.hmm, AS_GIVEN, scores, offsets, 0.01).aligned[0]
    assert align(graph, world.hmm, AS_GIVEN, scores, offsets, 1).aligned[0]


def test_the_flat_start_shares_frames_evenly(world):
    steps = world.hmm.num_steps
    roomy, cramped = flat_start([["ABC"], ["ABC"]], world.lexicon, world.hmm, [52, 5 * steps - 1])
    assert (roomy[::steps, 0] // 4).tolist() == [0, 2, 3, 4, 0]
    assert roomy[:, 2].sum() == 52 and np.ptp(roomy[:, 2]) == 1
    assert not len(cramped)
