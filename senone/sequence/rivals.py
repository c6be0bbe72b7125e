"""Searching a training utterance for the paths that compete with its transcript."""

from collections import Counter
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from senone.arrays import Floats, Ints, offsets_of, rows_of
from senone.gmm.mixtures import Mixtures
from senone.hmm.alignment import Alignment
from senone.hmm.model import Hmm, Transitions
from senone.hmm.phones import POSITIONS, SILENCE
from senone.hmm.scores import TABLE, LinearScores, Scorer
from senone.language.acceptor import WordAcceptor
from senone.language.lexicon import Lexicon, Usage
from senone.search.graph import Graph, build_graph
from senone.search.native import BeamSearch
from senone.search.pronunciations import compile_lexicon
from senone.search.settings import Beams
from senone.search.trellis import Trellis, count_frames
from senone.sequence.lattice import NO_CELL, Paths, StateLattice
from senone.sequence.settings import DenominatorSettings

_RETRY_WIDENING = (1, 4, 16)
_UNLIMITED = 1 << 30
_FORBIDDEN = 1e4  # A cost far outside the beam below,
_SPELLING_BEAM = 100  # which is itself wider than any word's cost.


def unigram_graph(transcripts: Iterable[Sequence[str]], lexicon: Lexicon, hmm: Hmm, usage: Usage) -> Graph:
    """Any word of the transcripts may follow any other. A stronger model would hide the acoustic model's mistakes."""
    counts = Counter(word for transcript in transcripts for word in (*transcript, ""))
    words = sorted(counts)  # The end of a sentence takes the place of epsilon.
    costs = np.log([counts.total() / counts[word] for word in words], dtype=np.float32)
    ids = np.arange(1, len(words), dtype=np.int32)
    loop = WordAcceptor(np.zeros(1, np.int32), offsets_of([len(ids)]), np.zeros_like(ids), ids, costs[1:], costs[:1])
    return build_graph(loop, compile_lexicon(lexicon, words, hmm.phones, usage), hmm.tree)


class _Links(NamedTuple):
    rows: Ints  # (links,) int64: the row of the scores that each consumes
    steps: Ints  # (links,) as in a trellis

    @classmethod
    def of(cls, trellis: Trellis) -> "_Links":
        node_rows = np.zeros(trellis.targets.max() + 1, dtype=np.int32)
        count_frames(trellis.sources, trellis.targets, node_rows)
        return cls(node_rows[trellis.sources].astype(np.int64), trellis.steps)


class RivalSearch:
    """Makes the lattices of one model's training utterances."""

    def __init__(self, graph: Graph, hmm: Hmm, scorer: Scorer, settings: DenominatorSettings) -> None:
        self.graph, self.hmm, self.scorer, self.settings = graph, hmm, scorer, settings
        self._search = BeamSearch(graph, hmm.transitions, settings.lm_weight, settings)
        self._arc_sources = rows_of(graph.arc_offsets)
        self._silent = np.zeros(hmm.tree.num_senones, dtype=bool)
        self._silent[graph.state_senones[graph.state_phones // POSITIONS == SILENCE]] = True
        # The same graph with phones and steps for senones, and no self-loops, spells out an alignment run by run.
        self._num_labels = len(hmm.phones) * POSITIONS * hmm.num_steps
        labels = (graph.state_phones * hmm.num_steps + graph.state_steps).astype(np.int32)
        never_stay = Transitions(*(np.full(self._num_labels, cost, np.float32) for cost in (_FORBIDDEN, 0)))
        beams = Beams(beam=_SPELLING_BEAM, min_active=1, max_active=_UNLIMITED, lattice_beam=0)
        self._speller = BeamSearch(graph._replace(arc_senones=labels[graph.arc_targets]), never_stay, 1, beams)

    def lattice(self, frames: Floats, said: Alignment) -> StateLattice | None:
        """None if the (T, D) frames do not fit the phones of their alignment. Its durations play no part."""
        if not len(said.phones):
            return None
        scorer = self.scorer
        inputs = (
            (scorer.moments(frames), scorer.linear) if isinstance(scorer, Mixtures) else (scorer.scores(frames), TABLE)
        )
        best = self._align(self._spell(said), *inputs)
        if best is None:
            return None
        numerator = self._paths(best)
        paths = self._paths(_union(best, _Links.of(self._search.search(*inputs)[0]), self.graph))
        keys, cells = np.unique(paths.cells[1:-1], return_inverse=True)
        rows, senones = (each.astype(np.int32) for each in np.divmod(keys, len(self._silent)))
        reference = np.searchsorted(keys, numerator.cells[1:-1]).astype(np.int32)
        wanted = senones[reference[rows]]
        errors = (senones != wanted) & ~(self._silent[senones] & self._silent[wanted])
        paths = paths._replace(cells=np.concatenate([[NO_CELL], cells, [NO_CELL]], dtype=np.int32))
        return StateLattice(rows, senones, errors.astype(np.int32), reference, numerator.costs, paths)

    def _align(self, arcs: Ints, inputs: Floats, scorer: LinearScores) -> _Links | None:
        """The best timing of this path through the graph."""
        # The chain's steps, named as the graph's. Self-loops are negative, so they index from the end.
        in_graph = np.concatenate([arcs, ~self.graph.arc_targets[arcs[::-1]], [~0]])
        search = BeamSearch(_chain(self.graph, arcs), self.hmm.transitions, self.settings.lm_weight, self.settings)
        for widening in _RETRY_WIDENING:
            search.beams = Beams(beam=self.settings.beam * widening, min_active=1, lattice_beam=0)
            best, complete = search.search(inputs, scorer)
            if complete:
                return _Links(np.arange(len(best.steps)), in_graph[best.steps])
        return None

    def _spell(self, said: Alignment) -> Ints:
        """(runs,) the arcs of the graph's path through these runs. Of homophones, it takes the likeliest."""
        table = np.full((len(said.phones), self._num_labels), -_FORBIDDEN, dtype=np.float32)
        table[np.arange(len(table)), said.phones * self.hmm.num_steps + said.steps] = 0
        return self._speller.search(table)[0].steps

    def _paths(self, links: _Links) -> Paths:
        """Its cells are not numbered yet: each is `row * senones + senone`."""
        stay, leave = self.hmm.transitions.scaled(1 / self.settings.lm_weight)
        graph, num_states = self.graph, len(self.graph.final_costs)
        entered = np.where(links.steps >= 0, graph.arc_targets[np.maximum(links.steps, 0)], ~links.steps)
        targets = (links.rows + 1) * num_states + entered
        order = np.argsort(targets, kind="stable")
        rows, steps, targets = links.rows[order], links.steps[order], targets[order]
        moves, arcs = steps >= 0, np.maximum(steps, 0)
        left = np.where(moves, self._arc_sources[arcs], ~steps)
        leaving = np.where(rows > 0, leave[graph.state_senones[left]], 0)
        costs = np.where(moves, graph.arc_costs[arcs] + leaving, stay[graph.state_senones[left]])

        firsts = np.flatnonzero(np.diff(targets, prepend=0))
        nodes, states = targets[firsts], targets[firsts] % num_states
        senones = graph.state_senones[states]
        ends = np.flatnonzero((rows[firsts] == rows[-1]) & np.isfinite(graph.final_costs[states]))
        return Paths(
            np.concatenate([[NO_CELL], rows[firsts] * len(self._silent) + senones, [NO_CELL]]),
            np.concatenate([[0], firsts, [len(steps), len(steps) + len(ends)]], dtype=np.int32),
            np.concatenate([np.searchsorted(nodes, rows * num_states + left, "right"), ends + 1], dtype=np.int32),
            np.concatenate([costs, graph.final_costs[states[ends]] + leave[senones[ends]]], dtype=np.float32),
        )


def _chain(graph: Graph, arcs: Ints) -> Graph:
    """The graph of one path."""
    states = np.append(0, graph.arc_targets[arcs])
    final_costs = np.full(len(states), np.inf, dtype=np.float32)
    final_costs[-1] = graph.final_costs[states[-1]]
    return Graph(
        graph.state_phones[states],
        graph.state_steps[states],
        graph.state_senones[states],
        final_costs,
        np.minimum(np.arange(len(states) + 1, dtype=np.int32), len(arcs)),
        np.arange(1, len(states), dtype=np.int32),
        graph.arc_senones[arcs],
        graph.arc_words[arcs],
        graph.arc_costs[arcs],
    )


def _union(one: _Links, other: _Links, graph: Graph) -> _Links:
    num_states, num_steps = len(graph.final_costs), len(graph.final_costs) + len(graph.arc_targets)
    keys = np.union1d(*(links.rows * num_steps + links.steps + num_states for links in (one, other)))
    rows, steps = np.divmod(keys, num_steps)
    return _Links(rows, steps - num_states)
