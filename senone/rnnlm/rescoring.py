"""Pruned lattice rescoring with the neural language model.

Each node is copied for its most promising histories. Paths that end in the same few words share the copy, and the
neural state, of the best of them. All nodes at one depth, in many lattices, are expanded in one matrix product.
"""

from collections.abc import Sequence
from itertools import groupby
from typing import NamedTuple

import numpy as np

from senone.arrays import Bools, Floats, Ints, offsets_of, ranges_of
from senone.language.acceptor import EPSILON
from senone.language.ngram import BEGIN, END, NgramModel
from senone.lattice.detours import words_with_detours
from senone.lattice.lattice import Lattice
from senone.lattice.paths import arc_costs
from senone.lattice.posteriors import sweep
from senone.lattice.pruning import prune_lattice, rewire
from senone.lattice.rescoring import ABSENT, TYPICAL_WEIGHTS, NgramPair
from senone.lattice.settings import NeuralRescoringSettings
from senone.rnnlm.interpolation import advance_each, mix, sharing_costs
from senone.rnnlm.model import BOUNDARY, RnnLm
from senone.text import UNKNOWN_WORD

_BATCH_COPIES = 100_000  # Lattices are expanded together until they might have this many nodes.
# A history's columns: a node of each n-gram model, a neural state, then its last words, newest first.
_OLD, _NEW, _STATE, _RECENT = range(4)


class NeuralRescorer:
    """Takes the cost of `old` off every path, and adds that of the mixture of `neural` and `new`."""

    def __init__(
        self,
        old: NgramModel,
        new: NgramModel,
        neural: RnnLm,
        word_table: Sequence[str],
        settings: NeuralRescoringSettings,
    ) -> None:
        if settings.weight is None:
            raise ValueError("the weight of the neural language model is not set")
        self.neural, self.settings, self._weight = neural, settings, settings.weight
        self.unknown_word, word_table = len(word_table), [*word_table, UNKNOWN_WORD]
        self._ngrams = ngrams = NgramPair.of(old, new, word_table)
        self.rows = neural.rows(word_table)
        unigram_costs = np.where(ngrams.new_tokens == ABSENT, ngrams.stand_in_costs, new.costs[ngrams.new_tokens + 1])
        self._sharing_costs = sharing_costs(neural, new, self.rows, unigram_costs)
        # Silence is never scored, so its place in each table serves for the end of the sentence.
        ngrams.old_tokens[EPSILON] = ngrams.new_tokens[EPSILON] = END
        self.rows[EPSILON], ngrams.stand_in_costs[EPSILON], self._sharing_costs[EPSILON] = BOUNDARY, 0, 0

    def rescore_all(self, lattices: Sequence[Lattice]) -> list[Lattice]:
        pruned = [prune_lattice(each, TYPICAL_WEIGHTS, self.settings.beam) for each in lattices]
        batches = np.cumsum([len(each.node_frames) for each in pruned]) * self.settings.max_histories // _BATCH_COPIES
        return [
            lattice
            for _, batch in groupby(zip(batches, pruned, strict=True), key=lambda pair: pair[0])
            for lattice in _Expansion(self, [each for _, each in batch]).lattices()
        ]

    def changes(self, histories: Ints, outputs: Floats, words: Ints) -> tuple[Floats, Ints]:
        """The change in cost of a word after each history, and the longer histories but for their neural states."""
        ngrams = self._ngrams
        old_costs, old = advance_each(ngrams.old, histories[:, _OLD], ngrams.old_tokens[words])
        new_costs, new = advance_each(ngrams.new, histories[:, _NEW], ngrams.new_tokens[words])
        neural_costs = self.neural.costs(outputs, self.rows[words]) + self._sharing_costs[words]
        costs = mix(neural_costs, new_costs + ngrams.stand_in_costs[words], self._weight)
        return costs - old_costs, np.column_stack([old, new, histories[:, _STATE], words, histories[:, _RECENT:-1]])


class _Arcs(NamedTuple):
    """New arcs. Each array is (arcs,)."""

    originals: Ints
    sources: Ints  # Copies
    targets: Ints
    changes: Floats


class _Expansion:
    """Some lattices, numbered as one. Copy `c` of node `n` has the number `n * max_histories + c`."""

    def __init__(self, rescorer: NeuralRescorer, lattices: Sequence[Lattice]) -> None:
        self._rescorer, self._lattices, settings = rescorer, lattices, rescorer.settings
        self._limit, self._starts = settings.max_histories, offsets_of([len(each.node_frames) for each in lattices])
        surveys = (
            _survey(each._replace(words=words_with_detours(each, rescorer.unknown_word)), start)
            for each, start in zip(lattices, self._starts, strict=False)
        )
        self._sources, self._targets, self._words, self._costs, self._depths, excesses = map(
            np.concatenate, zip(*surveys, strict=True)
        )
        self._beams = np.maximum(settings.beam - excesses, 0)  # An unlikely node gets fewer histories.

        room, starts = self._starts[-1] * self._limit, self._starts[:-1]
        self._copies = np.zeros(self._starts[-1], dtype=np.int64)  # How many each node has
        self._copies[starts] = 1
        self._forward = np.zeros(room)
        self._histories = np.zeros((room, _RECENT + settings.history_words), dtype=np.int64)
        self._histories[starts * self._limit, :_STATE] = BEGIN + 1
        memory, output = rescorer.neural.start(1)
        self._memories, self._outputs = (np.empty((room, each.shape[1]), np.float32) for each in (memory, output))
        self._memories[:1], self._outputs[:1], self._states = memory, output, 1

    def lattices(self) -> list[Lattice]:
        if not len(self._words):
            return list(self._lattices)
        order = np.argsort(self._depths, kind="stable")
        layers = [self._expand(arcs) for arcs in np.split(order, 1 + np.flatnonzero(np.diff(self._depths[order])))]
        return self._divide(self._end(_Arcs(*map(np.concatenate, zip(*layers, strict=True)))))

    def _expand(self, arcs: Ints) -> _Arcs:
        """Copy the targets of these arcs, which are all the arcs into them."""
        counts = self._copies[self._sources[arcs]]
        sources, arcs = ranges_of(self._sources[arcs] * self._limit, counts), np.repeat(arcs, counts)
        nodes, spoken = self._targets[arcs], self._words[arcs] != EPSILON
        histories, changes = self._histories[sources], np.zeros(len(arcs))
        changes[spoken], histories[spoken] = self._changes(histories[spoken], self._words[arcs[spoken]])
        totals = self._forward[sources] + self._costs[arcs] + changes

        kept = np.lexsort((totals, nodes))
        best = totals[kept[np.arange(len(kept)) - _ranks(nodes[kept])]]
        kept = kept[totals[kept] - best <= self._beams[nodes[kept]]]
        leaders = kept[_are_first(np.column_stack([nodes[kept], histories[kept, _RECENT:]]))]
        ranks = _ranks(nodes[leaders])
        leaders, ranks = leaders[ranks < self._limit], ranks[ranks < self._limit]

        stepping = leaders[spoken[leaders]]
        histories[stepping, _STATE] = self._step(histories[stepping, _STATE], self._words[arcs[stepping]])
        copies = nodes[leaders] * self._limit + ranks
        self._histories[copies], self._forward[copies] = histories[leaders], totals[leaders]
        self._copies[nodes[leaders]] = ranks + 1  # The last to be written is the highest.
        return _Arcs(arcs[kept], sources[kept], self._nearest(nodes[kept], histories[kept]), changes[kept])

    def _changes(self, histories: Ints, words: Ints) -> tuple[Floats, Ints]:
        return self._rescorer.changes(histories, self._outputs[histories[:, _STATE]], words)

    def _step(self, states: Ints, words: Ints) -> Ints:
        """The neural states after these words. A word with several end times is computed once."""
        pairs, places = np.unique(states << 32 | self._rescorer.rows[words], return_inverse=True)
        new = slice(self._states, self._states + len(pairs))
        self._memories[new], self._outputs[new] = self._rescorer.neural.step(
            self._memories[pairs >> 32], pairs & 0xFFFFFFFF
        )
        self._states = new.stop
        return new.start + places

    def _nearest(self, nodes: Ints, histories: Ints) -> Ints:
        """The copy of each node that ends in most of the same words, and the best among equals."""
        counts = self._copies[nodes, None]
        copies = nodes[:, None] * self._limit + np.minimum(np.arange(counts.max()), counts - 1)
        same = np.logical_and.accumulate(self._histories[copies, _RECENT:] == histories[:, None, _RECENT:], axis=2)
        return nodes * self._limit + same.sum(axis=2).argmax(axis=1)

    def _end(self, arcs: _Arcs) -> _Arcs:
        """End the sentences, and join the copies of each last node."""
        ends = self._starts[1:] - 1
        last = np.flatnonzero(np.isin(arcs.targets // self._limit, ends))
        arcs.changes[last] += self._changes(self._histories[arcs.targets[last]], np.full(len(last), EPSILON))[0]
        arcs.targets[last] = arcs.targets[last] // self._limit * self._limit
        self._copies[ends] = 1
        return arcs

    def _divide(self, arcs: _Arcs) -> list[Lattice]:
        order, firsts = np.argsort(arcs.sources, kind="stable"), offsets_of(self._copies)
        parts = np.split(order, np.searchsorted(arcs.sources[order], self._starts[1:-1] * self._limit))
        lattices, first_arc = [], 0
        for lattice, start, own in zip(self._lattices, self._starts, parts, strict=False):
            sources, targets = (
                (firsts[copies // self._limit] + copies % self._limit - firsts[start]).astype(np.int32)
                for copies in (arcs.sources[own], arcs.targets[own])
            )
            frames = np.repeat(lattice.node_frames, self._copies[start : start + len(lattice.node_frames)])
            grown = rewire(lattice, arcs.originals[own] - first_arc, sources, targets, frames)
            grown = grown._replace(graph_costs=grown.graph_costs + arcs.changes[own].astype(np.float32))
            lattices.append(prune_lattice(grown, TYPICAL_WEIGHTS, self._rescorer.settings.beam))
            first_arc += len(lattice.words)
        return lattices


def _survey(lattice: Lattice, start: int) -> tuple[np.ndarray, ...]:
    """Each arc's ends, word, cost and depth, and how much worse than the best each node's best path is."""
    costs = arc_costs(lattice, TYPICAL_WEIGHTS)
    forward, backward = sweep(lattice, costs, summed=False)
    depths = -sweep(lattice, np.full(len(costs), -1.0), summed=False)[0]  # The most arcs that lead to each node
    sources, targets = (start + each.astype(np.int64) for each in (lattice.sources, lattice.targets))
    return sources, targets, lattice.words, costs, depths[lattice.targets], forward + backward - backward[0]


def _ranks(groups: Ints) -> Ints:
    """The place of each item in its group. `groups` is sorted."""
    return np.arange(len(groups)) - np.searchsorted(groups, groups)


def _are_first(rows: Ints) -> Bools:
    """Whether each row is the first with its values."""
    order, first = np.lexsort(rows.T), np.ones(len(rows), dtype=bool)
    first[order[1:]] = (rows[order[1:]] != rows[order[:-1]]).any(axis=1)
    return first
