"""Aligning one stretch of speech with its words, strictly or allowing for a transcript that skips and adds."""

from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from senone.acoustic import AcousticModel
from senone.arrays import Floats, Ints, offsets_of
from senone.hmm.alignment import Alignment
from senone.hmm.phones import GARBAGE, GARBAGE_NAME, POSITIONS, SILENCE_NAME
from senone.hmm.scores import Scorer
from senone.language.acceptor import EPSILON, WordAcceptor, transcript_acceptor
from senone.language.lexicon import Lexicon, Pronunciation
from senone.language.vocabulary import Vocabulary
from senone.search.decoding_graph import decoding_graph
from senone.search.native import BeamSearch
from senone.search.settings import Beams
from senone.search.subsampling import path_by_frame
from senone.search.trellis import alignment_of

EXTRA = -1  # In place of a word's index: speech that the transcript lacks.

_GARBAGE, _SILENCE = (Pronunciation((GARBAGE_NAME,)),), (Pronunciation((SILENCE_NAME,)),)
# A path that waits in garbage falls far behind one that spends the next words too early, until that one runs out.
_STRICT_BEAMS, _LOOSE_BEAMS = (60, 1000), (300, 3000)
_MAX_ACTIVE = 5000
_BLOCK_FRAMES = 3000  # A multiple of every subsampling.
_GARBAGE_QUANTILE = 0.95  # The right senone usually scores above this share of all, and a wrong one below.
_PAUSE_COST, _EXTRA_COST, _SKIP_COST, _FURTHER_SKIP_COST = 1.0, 8.0, 8.0, 0.1
_MAX_LOOSE_WORDS = 300  # Any run of words may be skipped, so the graph grows with the square of their number.


class Fit(NamedTuple):
    """The best path through a stretch."""

    alignment: Alignment  # Of one utterance.
    words: Ints  # The index of each word that was said, or EXTRA.
    shortfalls: Floats  # (frames,) how much better the best of all senones scores than the aligned one, as a cost


class Stretch:
    def __init__(
        self, model: AcousticModel, lexicon: Lexicon, words: Sequence[str], loose: bool, weight: float
    ) -> None:
        """A word that `lexicon` lacks is garbage. Acoustic costs are divided by `weight`."""
        self.hmm, self.weight = model.hmm, weight
        self._beams = _LOOSE_BEAMS if loose else _STRICT_BEAMS
        kept = np.arange(len(words))
        if loose and len(words) > _MAX_LOOSE_WORDS:  # Nothing was recognised here, so most of it is not in the audio.
            kept = np.delete(kept, slice(_MAX_LOOSE_WORDS // 2, -_MAX_LOOSE_WORDS // 2))
        # Each place in the transcript is a word of its own, so that a path tells which ones it took.
        table = ("<eps>", *(words[index] for index in kept), "<extra>", "<pause>")
        self._indices = np.concatenate([[EXTRA], kept, [EXTRA]])
        acceptor = _loose_acceptor(len(kept)) if loose else transcript_acceptor([range(1, len(kept) + 1)])
        said = {word: lexicon.get(word, _GARBAGE) for word in table[1:]} | {"<pause>": _SILENCE}
        vocabulary = Vocabulary(table, said, acceptor)
        self.graph = decoding_graph(vocabulary, model.hmm, model.usage)
        self._garbage = np.unique(self.graph.state_senones[self.graph.state_phones // POSITIONS == GARBAGE])

    def align(self, scorer: Scorer, frames: Floats) -> Fit | None:
        """None if the (frames, dimension) are too few for the words."""
        starts = range(0, len(frames), _BLOCK_FRAMES)

        @lru_cache(maxsize=2)
        def scores(start: int) -> Floats:
            table = scorer.scores(frames[start : start + _BLOCK_FRAMES])
            if len(self._garbage):  # Few corpora train the garbage phone, so it is scored as a fairly good match.
                rank = int(_GARBAGE_QUANTILE * table.shape[1])
                table[:, self._garbage] = np.partition(table, rank, axis=1)[:, rank, None]
            return table

        for beam in self._beams if len(frames) else ():
            beams = Beams(beam=beam, min_active=1, max_active=_MAX_ACTIVE, lattice_beam=0)
            search = BeamSearch(self.graph, self.hmm.transitions, self.weight, beams)
            search.start()
            for start in starts:
                search.advance(scores(start))
            path, complete = search.finish()
            if complete:
                break
        else:
            return None
        offsets, subsampling = np.array([0, len(frames)]), scorer.subsampling
        alignment = alignment_of(path_by_frame(path.steps, offsets, subsampling, self.graph), offsets, self.graph)
        senones, shortfalls = alignment.frame_senones(self.hmm.tree), np.empty(len(frames), np.float32)
        for start in starts:
            table, block = scores(start), slice(start, start + _BLOCK_FRAMES)
            rows = np.arange(len(senones[block])) // subsampling
            shortfalls[block] = (table.max(axis=1)[rows] - table[rows, senones[block]]) / subsampling
        labels = self.graph.arc_words[path.steps[path.steps >= 0]]
        labels = labels[(labels != EPSILON) & (labels < len(self._indices))]
        return Fit(alignment, self._indices[labels], shortfalls / self.weight)


def _loose_acceptor(count: int) -> WordAcceptor:
    """A chain of words 1 to `count`, with a lane that skips words, and loops of the two words after those."""
    places = np.arange(count + 1)
    lane = places + count  # lane[i], from 1, has skipped word i.
    arcs = (
        (places[:-1], places[1:], places[1:], 0),
        (places, places, count + 1, _EXTRA_COST),
        (places, places, count + 2, _PAUSE_COST),  # Silence is one phone, and a long pause may need several.
        (places[:-1], lane[1:], EPSILON, _SKIP_COST),
        (lane[1:-1], lane[2:], EPSILON, _FURTHER_SKIP_COST),
        (lane[1:], places[1:], EPSILON, 0),
    )
    sources, targets, words, costs = map(
        np.concatenate, zip(*(np.broadcast_arrays(*each) for each in arcs), strict=True)
    )
    order = np.argsort(sources, kind="stable")
    final_costs = np.full(2 * count + 1, np.inf, dtype=np.float32)
    final_costs[count] = 0
    return WordAcceptor(
        np.zeros(1, np.int32),
        offsets_of(np.bincount(sources, minlength=len(final_costs))),
        targets[order].astype(np.int32),
        words[order].astype(np.int32),
        costs[order].astype(np.float32),
        final_costs,
    )
