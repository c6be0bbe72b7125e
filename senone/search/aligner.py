"""Forced alignment: the search, in graphs made from transcripts."""

from collections.abc import Sequence

import numpy as np

from senone.arrays import Bools, Floats, Ints, offsets_of, ranges_of
from senone.gmm.mixtures import Mixtures
from senone.hmm.alignment import Alignment, even_runs
from senone.hmm.model import Hmm
from senone.hmm.phones import SILENCE
from senone.hmm.scores import TABLE, Scorer
from senone.language.acceptor import transcript_acceptor
from senone.language.lexicon import Lexicon, Usage
from senone.search.graph import Graph, build_graph
from senone.search.native import BeamSearch
from senone.search.pronunciations import Pronunciations, compile_lexicon
from senone.search.settings import Beams
from senone.search.subsampling import path_by_frame, step_offsets
from senone.search.trellis import alignment_of

_LM_WEIGHT = 10
_RETRY_WIDENING = (1, 4, 16)
_BATCH_FRAMES = 2048

Transcripts = Sequence[Sequence[str]]


def _compile(
    transcripts: Transcripts, lexicon: Lexicon, hmm: Hmm, usage: Usage | None
) -> tuple[list[list[int]], Pronunciations]:
    words = ["<eps>", *sorted({word for transcript in transcripts for word in transcript})]
    ids = {word: index for index, word in enumerate(words)}
    numbered = [[ids[word] for word in transcript] for transcript in transcripts]
    return numbered, compile_lexicon(lexicon, words, hmm.phones, usage)


def transcript_graph(transcripts: Transcripts, lexicon: Lexicon, hmm: Hmm, usage: Usage | None = None) -> Graph:
    """One graph, in which transcript `i` is sentence `i`, with every pronunciation and optional silences."""
    numbered, pronunciations = _compile(transcripts, lexicon, hmm, usage)
    return build_graph(transcript_acceptor(numbered), pronunciations, hmm.tree)


def flat_start(transcripts: Transcripts, lexicon: Lexicon, hmm: Hmm, lengths: Sequence[int]) -> list[Ints]:
    """Runs that spread each transcript evenly over its frames, between two silences."""
    numbered, pronunciations = _compile(transcripts, lexicon, hmm, None)
    offsets = pronunciations.word_offsets
    runs = []
    for index, (words, length) in enumerate(zip(numbered, lengths, strict=True)):
        # Utterances take turns among a word's pronunciations, so that the phones of all of them get frames.
        chosen = [offsets[word] + index % (offsets[word + 1] - offsets[word]) for word in words]
        phones = np.concatenate([[SILENCE], *map(pronunciations.phones_of, chosen), [SILENCE]])
        runs.append(even_runs(phones, hmm.num_steps, length))
    return runs


def best_paths(
    search: BeamSearch, scorer: Scorer, frames: Floats, offsets: Ints, sentences: Ints
) -> tuple[Ints, Bools]:
    """For utterances end to end: each frame's step, and whether each path reaches the end of its sentence."""
    if isinstance(scorer, Mixtures):  # In a narrow search, a GMM is cheapest when scored on demand.
        return search.best_paths(scorer.moments(frames), scorer.linear, offsets, sentences)
    table = np.concatenate([scorer.scores(each) for each in np.split(frames, offsets[1:-1])])
    steps, complete = search.best_paths(table, TABLE, step_offsets(offsets, scorer.subsampling), sentences)
    return path_by_frame(steps, offsets, scorer.subsampling, search.graph), complete


def align(graph: Graph, hmm: Hmm, scorer: Scorer, frames: Floats, offsets: Ints, beam: float) -> Alignment:
    """Align utterance `i`, which is `frames[offsets[i]:offsets[i + 1]]`, with sentence `i` of the graph.

    One that misses its transcript's end is tried again with wider beams, and then left without runs.
    """
    search = BeamSearch(graph, hmm.transitions, _LM_WEIGHT, Beams())
    lengths, steps = np.diff(offsets), np.full(len(frames), ~0, dtype=np.int32)
    waiting = lengths > 0
    for widening in _RETRY_WIDENING:
        search.beams = Beams(beam=beam * widening, min_active=1, max_active=1 << 30, lattice_beam=0)
        sentences = np.flatnonzero(waiting)
        batches = offsets_of(lengths[sentences])[:-1] // _BATCH_FRAMES
        for batch in np.split(sentences, np.flatnonzero(np.diff(batches)) + 1) if len(sentences) else ():
            rows, bounds = ranges_of(offsets[batch], lengths[batch]), offsets_of(lengths[batch])
            steps[rows], complete = best_paths(search, scorer, frames.take(rows, axis=0), bounds, batch)
            waiting[batch] = ~complete
    return alignment_of(steps, offsets, graph).keeping(~waiting)
