"""An engine's surviving paths, frame by frame, and their reduction to a word lattice."""

from typing import NamedTuple

import numba
import numpy as np

from senone.arrays import Floats, Ints, offsets_of
from senone.hmm.alignment import Alignment
from senone.hmm.model import Transitions
from senone.hmm.phones import FIRST, POSITIONS
from senone.language.acceptor import EPSILON
from senone.lattice.lattice import Lattice
from senone.search.graph import Graph


class Trellis(NamedTuple):
    """Nodes are states at frames, numbered in order of time from the start, 0. Links are in order of time too."""

    sources: Ints  # (links,) int32 nodes
    targets: Ints  # (links,) int32 nodes
    steps: Ints  # (links,) int32: the graph's arc, or ~state for a self-loop


def alignment_of(steps: Ints, offsets: Ints, graph: Graph) -> Alignment:
    """From each frame's step along the best paths of utterances that lie end to end, with these frame offsets."""
    entries = np.flatnonzero(steps >= 0)
    states = graph.arc_targets[steps[entries]]
    ends = np.minimum(np.append(entries[1:], len(steps)), offsets[np.searchsorted(offsets, entries, side="right")])
    phones, phone_steps = graph.state_phones[states], graph.state_steps[states].astype(np.int32)
    return Alignment(np.searchsorted(entries, offsets), phones, phone_steps, (ends - entries).astype(np.int32))


# A partial word: one way to reach a node from the boundary where the word began.
_PARTIAL = np.dtype(
    [
        ("origin", "i4"),  # The node at that boundary.
        ("origin_state", "i4"),
        ("word", "i4"),
        ("next", "i4"),  # The next partial word at the same node.
        ("history", "i4"),  # The partial word that made this one, as it was on the last frame of the previous phone.
        ("phone", "i4"),
        ("phone_frame", "i4"),
        ("node", "i4"),
        ("acoustic", "f8"),
        ("graph", "f8"),
    ]
)
_LINK = np.dtype(
    [
        ("source", "i4"),
        ("target", "i4"),
        ("word", "i4"),
        ("new_phone", "i4"),  # The phone that the link begins, or -1.
        ("acoustic", "f8"),
        ("graph", "f8"),
    ]
)


def lattice_of(
    trellis: Trellis, graph: Graph, transitions: Transitions, scores: Floats, lm_weight: float, lattice_beam: float
) -> Lattice:
    """The word lattice, from the (frames, senones) `scores` that were searched.

    Of the paths that say the same word from the same state up to the same node, the best stays: start times that
    differ only in that way are the bulk of a trellis, and no weighting changes their words.
    """
    if not len(trellis.steps):
        ints, floats = np.zeros(0, np.int32), np.zeros(0, np.float32)
        return Lattice(np.zeros(1, np.int32), ints, ints, ints, floats, floats, np.zeros(1, np.int64), ints, ints)
    sources, targets, steps = trellis
    moves, arcs = steps >= 0, np.maximum(steps, 0)
    states = np.where(moves, graph.arc_targets[arcs], ~steps)
    node_states = np.zeros(targets.max() + 1, dtype=np.int32)
    node_states[targets] = states
    node_frames = np.zeros(len(node_states), dtype=np.int32)
    count_frames(sources, targets, node_frames)
    senones = graph.state_senones[node_states]
    leave = transitions.leave[senones]
    leave[0] = 0

    links = np.empty(len(steps), _LINK)
    links["source"], links["target"] = sources, targets
    links["word"] = np.where(moves, graph.arc_words[arcs], EPSILON)
    links["new_phone"] = np.where(moves & (graph.state_steps[states] == 0), graph.state_phones[states], -1)
    links["graph"] = np.where(moves, graph.arc_costs[arcs], 0)
    transition_costs = np.where(moves, leave[sources], transitions.stay[senones[sources]])
    links["acoustic"] = transition_costs - scores[node_frames[sources], senones[targets]]

    ends = np.flatnonzero(node_frames == node_frames[-1])
    final_costs = np.full(len(node_states), np.inf)
    final_costs[ends] = graph.final_costs[node_states[ends]]
    if np.isinf(final_costs).all():  # The speech was cut off.
        final_costs[ends] = 0
    remaining = final_costs + leave / lm_weight
    size = 4 * len(node_states)
    while True:
        partials = np.empty(size, _PARTIAL)
        chosen = _find_words(links, node_states, node_frames, remaining.copy(), 1 / lm_weight, lattice_beam, partials)
        if len(chosen):
            break
        size *= 4

    words = partials[chosen]
    ending = node_frames[words["node"]] == node_frames[-1]
    words["acoustic"][ending] += leave[words["node"][ending]]
    words["graph"][ending] += final_costs[words["node"][ending]]
    nodes, numbers = np.unique([words["origin"], np.where(ending, ends[-1], words["node"])], return_inverse=True)
    numbers = numbers.reshape(2, -1).astype(np.int32)
    order = np.argsort(numbers[0], kind="stable")
    words = words[order]
    return Lattice(
        node_frames[nodes],
        numbers[0, order],
        numbers[1, order],
        words["word"].copy(),
        words["acoustic"].astype(np.float32),
        words["graph"].astype(np.float32),
        *_phones_of(partials, chosen[order]),
    )


def _phones_of(partials: np.ndarray, words: Ints) -> tuple[Ints, Ints, Ints]:
    """Offsets, phones and their first frames, by following all the words' histories back together."""
    owners, steps = [np.arange(len(words))], [words]
    while len(steps[-1]):
        earlier = partials["history"][steps[-1]]
        owners.append(owners[-1][earlier >= 0])
        steps.append(earlier[earlier >= 0])
    owner, step = np.concatenate(owners[::-1]), np.concatenate(steps[::-1])
    step = step[np.argsort(owner, kind="stable")]
    return offsets_of(np.bincount(owner)), partials["phone"][step], partials["phone_frame"][step]


@numba.njit(cache=True, nogil=True)
def count_frames(sources: Ints, targets: Ints, node_frames: Ints) -> None:
    for link in range(len(sources)):
        node_frames[targets[link]] = node_frames[sources[link]] + 1


@numba.njit(cache=True, nogil=True)
def _find_words(
    links: np.ndarray, states: Ints, frames: Ints, remaining: Floats, scale: float, beam: float, partials: np.ndarray
) -> Ints:
    """Indices in `partials` of the whole words that lie on complete paths, or none if `partials` is too small.

    `remaining` holds each node's cost to the end, and starts with those of the last frame.
    """
    for index in range(len(links) - 1, -1, -1):
        link = links[index]
        remaining[link.source] = min(
            remaining[link.source], scale * link.acoustic + link.graph + remaining[link.target]
        )
    limit = remaining[0] + beam + 1e-3
    reached = np.full(len(states), np.inf)
    reached[0] = 0
    heads = np.full(len(states), -1)
    size = 0
    for link in links:
        source, target = link.source, link.target
        begins_word = link.new_phone >= 0 and link.new_phone % POSITIONS <= FIRST
        previous = heads[source]
        if previous < 0 and source > 0:
            continue
        while True:
            origin, word, acoustic, graph = source, link.word, link.acoustic, link.graph
            if not begins_word:
                before = partials[previous]
                origin, word = before.origin, max(word, before.word)
                acoustic, graph = acoustic + before.acoustic, graph + before.graph
            cost = reached[origin] + scale * acoustic + graph
            if cost + remaining[target] <= limit:
                reached[target] = min(reached[target], cost)
                rival = heads[target]
                while rival >= 0 and (partials[rival].origin_state != states[origin] or partials[rival].word != word):
                    rival = partials[rival].next
                wins = rival < 0
                if wins:
                    if size == len(partials):
                        return np.empty(0, dtype=np.int64)
                    partials[size].next = heads[target]
                    heads[target] = rival = size
                    size += 1
                held = partials[rival]
                if wins or cost < reached[held.origin] + scale * held.acoustic + held.graph:
                    held.origin, held.origin_state, held.word, held.node = origin, states[origin], word, target
                    held.acoustic, held.graph = acoustic, graph
                    if link.new_phone >= 0:
                        held.history = -1 if begins_word else previous
                        held.phone, held.phone_frame = link.new_phone, frames[source]
                    else:
                        before = partials[previous]
                        held.history, held.phone, held.phone_frame = before.history, before.phone, before.phone_frame
            if begins_word or partials[previous].next < 0:
                break
            previous = partials[previous].next

    chosen, count = np.empty(size, dtype=np.int64), 0
    needed = np.full(len(states), 0)
    for node in range(len(states) - 1, 0, -1):
        partial = heads[node] if needed[node] or frames[node] == frames[-1] else -1
        while partial >= 0:
            chosen[count], needed[partials[partial].origin] = partial, 1
            count += 1
            partial = partials[partial].next
    return chosen[:count]
