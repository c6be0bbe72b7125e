"""Words to phones: the LG of HCLG, built directly in its compact form.

The words that leave one state of the acceptor share a prefix tree, with their costs pushed toward its root. Once a
prefix belongs to one word, the word is emitted and the rest is a tail, shared by all arcs with the same pronunciation
and target. That is what determinising and minimising would give, without searching for it.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from senone.arrays import Floats, Ints, offsets_of, ranges_of, rows_of
from senone.hmm.phones import SILENCE
from senone.language.acceptor import EPSILON, Detours, WordAcceptor
from senone.search.pronunciations import Pronunciations

NO_PHONE = -1


class PhoneGraph(NamedTuple):
    starts: Ints  # (sentences,) int32
    arc_offsets: Ints  # (states + 1,) int64
    arc_targets: Ints  # (arcs,) int32
    arc_phones: Ints  # (arcs,) int32, or NO_PHONE
    arc_words: Ints  # (arcs,) int32
    arc_costs: Floats  # (arcs,) float32
    final_costs: Floats  # (states,) float32


class UnknownWords(NamedTuple):
    detours: Detours
    sounds: PhoneGraph  # Of one word.


class _Builder:
    def __init__(self, num_states: int) -> None:
        self.num_states = num_states
        self.columns: tuple[list[np.ndarray], ...] = ([], [], [], [], [])

    def add_states(self, count: int) -> Ints:
        self.num_states += count
        return np.arange(self.num_states - count, self.num_states)

    def add_arcs(self, sources: Ints, targets: Ints, phones: ArrayLike, words: ArrayLike, costs: ArrayLike) -> None:
        for column, values in zip(self.columns, (sources, targets, phones, words, costs), strict=True):
            column.append(np.broadcast_to(values, len(sources)).astype("f4" if column is self.columns[-1] else "i4"))

    def add_optional_silence(self, sources: Ints, targets: Ints, probability: Floats | float) -> None:
        self.add_arcs(sources, targets, SILENCE, EPSILON, -np.log(probability))
        self.add_arcs(sources, targets, NO_PHONE, EPSILON, -np.log1p(-probability))


def build_phone_graph(
    acceptor: WordAcceptor, lexicon: Pronunciations, unknown: UnknownWords | None = None
) -> PhoneGraph:
    """The acceptor's states keep their numbers."""
    graph = _Builder(len(acceptor.final_costs))
    starts = graph.add_states(len(acceptor.starts))
    graph.add_optional_silence(starts, acceptor.starts, lexicon.silence_first)
    sources = rows_of(acceptor.arc_offsets)
    empty = acceptor.arc_words == EPSILON
    graph.add_arcs(sources[empty], acceptor.arc_targets[empty], NO_PHONE, EPSILON, acceptor.arc_costs[empty])

    # One entry for each pronunciation of each arc, sorted so that those with a common prefix are neighbours.
    sizes = np.diff(lexicon.word_offsets)[acceptor.arc_words]
    arcs = np.repeat(np.arange(len(sizes)), sizes)
    pronunciations = ranges_of(lexicon.word_offsets[acceptor.arc_words], sizes)
    order = np.argsort(
        sources[arcs].astype(np.int64) * len(lexicon.ranks) + lexicon.ranks[pronunciations], kind="stable"
    )
    arcs, pronunciations = arcs[order], pronunciations[order]
    tails = _add_tails(graph, lexicon, pronunciations, acceptor.arc_targets[arcs])
    costs = acceptor.arc_costs[arcs] + lexicon.costs[pronunciations]
    _add_prefix_trees(graph, lexicon, sources[arcs], pronunciations, acceptor.arc_words[arcs], costs, tails)
    if unknown:
        _add_unknown_words(graph, unknown, float(np.median(lexicon.silence_after)))

    sources, *columns = (np.concatenate(column) for column in graph.columns)
    order = np.argsort(sources, kind="stable")
    final_costs = np.full(graph.num_states, np.inf, dtype=np.float32)
    final_costs[: len(acceptor.final_costs)] = acceptor.final_costs
    arc_offsets = offsets_of(np.bincount(sources, minlength=graph.num_states))
    targets, phones, words, costs = (column[order] for column in columns)
    return PhoneGraph(starts.astype(np.int32), arc_offsets, targets, phones, words, costs, final_costs)


def _add_unknown_words(graph: _Builder, unknown: UnknownWords, silence_after: float) -> None:
    """Phones that carry no word."""
    detours, sounds = unknown
    states, end = graph.add_states(len(sounds.final_costs)), graph.add_states(1)
    graph.add_arcs(detours.sources, states[sounds.starts], NO_PHONE, EPSILON, detours.costs)
    sources, finals = states[rows_of(sounds.arc_offsets)], np.isfinite(sounds.final_costs)
    graph.add_arcs(sources, states[sounds.arc_targets], sounds.arc_phones, EPSILON, sounds.arc_costs)
    graph.add_arcs(states[finals], end, NO_PHONE, EPSILON, sounds.final_costs[finals])
    graph.add_optional_silence(end, detours.target, silence_after)


def _add_tails(graph: _Builder, lexicon: Pronunciations, pronunciations: Ints, targets: Ints) -> Ints:
    """(entries,) the state after each entry's first phone. The state after its phone `i` is that plus `i`."""
    keys, tail_of_entry = np.unique(targets.astype(np.int64) * len(lexicon.ranks) + pronunciations, return_inverse=True)
    targets, pronunciations = np.divmod(keys, len(lexicon.ranks))
    lengths = np.diff(lexicon.phone_offsets)[pronunciations]
    firsts = graph.num_states + offsets_of(lengths)[:-1]
    graph.add_states(int(lengths.sum()))
    inner = ranges_of(firsts, lengths - 1)
    phones = lexicon.phones[ranges_of(lexicon.phone_offsets[pronunciations] + 1, lengths - 1)]
    graph.add_arcs(inner, inner + 1, phones, EPSILON, 0)
    graph.add_optional_silence(firsts + lengths - 1, targets, lexicon.silence_after[pronunciations])
    return firsts[tail_of_entry]


def _add_prefix_trees(
    graph: _Builder,
    lexicon: Pronunciations,
    states: Ints,
    pronunciations: Ints,
    words: Ints,
    costs: Floats,
    tails: Ints,
) -> None:
    """Advance all entries a phone at a time, until each has left the others. Arrays are (entries,)."""
    depth = 0
    while len(states):
        places = lexicon.phone_offsets[pronunciations] + depth
        phones = lexicon.phones[places]
        # Homophones part at their last phone, so that each has an arc to carry its word.
        opens = places + 1 == lexicon.phone_offsets[pronunciations + 1]
        opens[0] = True
        opens[1:] |= (states[1:] != states[:-1]) | (phones[1:] != phones[:-1])
        alone = opens & np.append(opens[1:], True)
        graph.add_arcs(states[alone], tails[alone] + depth, phones[alone], words[alone], costs[alone])

        states, pronunciations, words, costs, tails, phones, opens = (
            array[~alone] for array in (states, pronunciations, words, costs, tails, phones, opens)
        )
        firsts, branches = np.flatnonzero(opens), np.cumsum(opens) - 1
        pushed = -np.logaddexp.reduceat(-costs, firsts)
        children = graph.add_states(len(firsts))
        graph.add_arcs(states[firsts], children, phones[firsts], EPSILON, pushed)
        states, costs, depth = children[branches], costs - pushed[branches], depth + 1
