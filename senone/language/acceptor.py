"""The word acceptor: the one form in which n-gram models, grammars and transcripts reach the graph builder."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from senone.arrays import Floats, Ints, offsets_of, rows_of

EPSILON = 0  # The word id of no word. Real words are indices from 1 into a word table whose first entry is "<eps>".


class WordAcceptor(NamedTuple):
    """A weighted automaton over word ids. Costs are negative natural logs. Epsilon arcs may not form a cycle."""

    starts: Ints  # (sentences,) int32: one start state, or one for each transcript of a batch
    arc_offsets: Ints  # (states + 1,) int64: the arcs that leave each state
    arc_targets: Ints  # (arcs,) int32
    arc_words: Ints  # (arcs,) int32
    arc_costs: Floats  # (arcs,) float32
    final_costs: Floats  # (states,) float32, infinite where a sentence cannot end


class Detours(NamedTuple):
    """The arcs of an acceptor that stand for any word outside its table."""

    sources: Ints  # (arcs,) int32
    costs: Floats  # (arcs,) float32
    target: Ints  # (1,) int32: one for all, so that they can share a model of how such words sound


def split_detours(acceptor: WordAcceptor, word: int) -> tuple[WordAcceptor, Detours | None]:
    """The acceptor without the arcs of this word, and those. They all lead where the first one does."""
    taken, sources = acceptor.arc_words == word, rows_of(acceptor.arc_offsets)
    if not taken.any():
        return acceptor, None
    rest = acceptor._replace(
        arc_offsets=offsets_of(np.bincount(sources[~taken], minlength=len(acceptor.final_costs))),
        arc_targets=acceptor.arc_targets[~taken],
        arc_words=acceptor.arc_words[~taken],
        arc_costs=acceptor.arc_costs[~taken],
    )
    return rest, Detours(sources[taken].astype(np.int32), acceptor.arc_costs[taken], acceptor.arc_targets[taken][:1])


def transcript_acceptor(transcripts: Sequence[Sequence[int]]) -> WordAcceptor:
    """One chain of states for each transcript of word ids."""
    bounds = offsets_of([len(words) + 1 for words in transcripts])
    inner = np.ones(bounds[-1], dtype=bool)
    inner[bounds[1:] - 1] = False
    words = np.array([word for transcript in transcripts for word in transcript], dtype=np.int32)
    return WordAcceptor(
        starts=bounds[:-1].astype(np.int32),
        arc_offsets=offsets_of(inner),
        arc_targets=(np.flatnonzero(inner) + 1).astype(np.int32),
        arc_words=words,
        arc_costs=np.zeros(len(words), dtype=np.float32),
        final_costs=np.where(inner, np.inf, 0).astype(np.float32),
    )
