"""Forced alignment: the search, in graphs made from transcripts."""

from collections.abc import Sequence

import numpy as np

from senone.arrays import Floats, Ints
from senone.hmm.alignment import NO_RUNS, even_runs
from senone.hmm.model import Hmm
from senone.hmm.phones import SILENCE
from senone.language.acceptor import transcript_acceptor
from senone.language.lexicon import Lexicon
from senone.search.graph import Graph, build_graph
from senone.search.native import BeamSearch
from senone.search.pronunciations import Pronunciations, Usage, compile_lexicon
from senone.search.scores import TABLE, LinearScores
from senone.search.settings import Beams
from senone.search.trellis import runs_of

_LM_WEIGHT = 10
_RETRY_WIDENING = (1, 4, 16)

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


class Aligner:
    def __init__(self, graph: Graph, hmm: Hmm, beam: float) -> None:
        self._beams = [
            Beams(beam=beam * factor, min_active=1, max_active=1 << 30, lattice_beam=0) for factor in _RETRY_WIDENING
        ]
        self._search = BeamSearch(graph, hmm.transitions, _LM_WEIGHT, self._beams[0])

    def align(self, sentence: int, inputs: Floats, scorer: LinearScores = TABLE) -> Ints:
        """(runs, 3) phone, step and duration. No runs if even the widest beam misses the transcript's end."""
        for beams in self._beams:
            self._search.beams = beams
            path, complete = self._search.search(inputs, scorer, sentence)
            if complete:
                return runs_of(path, self._search.graph)
        return NO_RUNS
