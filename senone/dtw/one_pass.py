"""Connected words in one pass over the frames, through the sentences of a word acceptor.

A row of cells holds the templates of one word, end to end. A word has a copy of its row for each state that it leads
to, so the search is exact but for its beam. Where that would be too many cells, each word has fewer copies, which go to
the states that are doing best. Between words, a path waits in its state for as long as it hears silence.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numba
import numpy as np

from senone.arrays import Bools, Floats, Ints, offsets_of
from senone.dtw.kernels import FrameTable
from senone.dtw.settings import Distance, OnePassSettings
from senone.language.acceptor import EPSILON, WordAcceptor

MAX_CELLS = 1_000_000
_MAX_STATES = 500  # That paths wait in at one frame.
_TABLE_FRAMES = 32  # Whose distances are in memory at a time.
_GAP = 2  # Cells before each template. A path skips from the first to the template's first frame.
_FAR = 1e9  # In each column of a gap's frame, so that no path survives there.
_NEVER = np.float32(1e30)
_SILENCE = -1

_Cost = np.floating[Any]  # A Python float would turn the kernels' sums into double precision.


class Found(NamedTuple):
    template: int
    start: int  # It covers frames start:end.
    end: int


class _Rows(NamedTuple):
    templates: Ints  # (words + 1,) each word's templates
    starts: Ints  # (templates + 1,) where the gap before each template lies in the table of distances
    copies: Ints  # (words + 1,) each word's copies
    cells: Ints  # (copies + 1,) each copy's cells


class _Arcs(NamedTuple):
    offsets: Ints  # (states + 1,) each state's arcs, of which the silent ones come first
    words: Ints
    targets: Ints
    costs: Floats
    pairs: Ints  # Numbers that are the same for arcs with the same word and target.
    final_costs: Floats  # (states,)


class _Copies(NamedTuple):
    of_pair: Ints  # (pairs,) or -1
    arcs: Ints  # (copies,) one of the pair that each serves, or -1
    best: Floats  # (copies,) its cheapest cell, or _NEVER if it is not in use
    entry_costs: Floats  # (copies,) of the best path that starts the word at this frame
    entry_nodes: Ints


class _States(NamedTuple):
    """The best path into each state at one frame. A node is a frame and a state: `frame * _MAX_STATES + rank`."""

    costs: Floats  # (states,)
    nodes: Ints  # (states,) where the path's last word or frame of silence began
    templates: Ints  # (states,) that word's, or _SILENCE
    reached: Ints  # (states + 1,) the number that have a cost, and then which
    pending: Ints  # (states,) a stack of those whose silent arcs are still to be followed
    is_pending: Bools  # (states,)


class OnePass:
    """`templates` and `silence` are prepared frames, and `words` the templates' ids, in rising order.

    Every word of `acceptor` needs a template. The costs in `settings` count in `unit`.
    """

    def __init__(
        self,
        templates: Sequence[Floats],
        words: Ints,
        silence: Floats,
        acceptor: WordAcceptor,
        distance: Distance,
        settings: OnePassSettings,
        unit: float = 1,
        max_cells: int = MAX_CELLS,
    ) -> None:
        gap = np.full((_GAP, silence.shape[1]), _FAR, np.float32)
        self._table = FrameTable(np.concatenate([*(x for each in templates for x in (gap, each)), silence]), distance)
        self._start, self._silences = int(acceptor.starts[0]), len(silence)
        self._penalty, self._beam = np.float32(settings.warp_penalty * unit), np.float32(settings.beam * unit)
        self._arcs, pair_words = _weighted_arcs(acceptor, settings.lm_weight * unit, settings.word_penalty * unit)

        of_word, starts = offsets_of(np.bincount(words)), offsets_of([_GAP + len(each) for each in templates])
        sizes, needed = np.diff(starts[of_word]), np.bincount(pair_words, minlength=len(of_word) - 1)
        most = max(needed.max(initial=0), 1)
        while most > 2 and np.minimum(needed, most) @ sizes > max_cells:  # With two, a word can follow itself.
            most = most * 3 // 4
        copies = np.minimum(needed, most)
        self._rows = _Rows(of_word, starts, offsets_of(copies), offsets_of(np.repeat(sizes, copies)))
        self._pairs = len(pair_words)

    def __call__(self, frames: Floats, continuous: bool = False) -> tuple[list[Found], float]:
        """The templates along the best path, and its cost. If `continuous`, one sentence may follow another."""
        rows, num_states, num_copies = self._rows, len(self._arcs.final_costs), len(self._rows.cells) - 1
        copies = _Copies(
            of_pair=np.full(self._pairs, -1, np.int32),
            arcs=np.full(num_copies, -1, np.int32),
            best=np.full(num_copies, _NEVER),
            entry_costs=np.full(num_copies, _NEVER),
            entry_nodes=np.zeros(num_copies, np.int32),
        )
        states = _States(
            costs=np.full(num_states, _NEVER),
            nodes=np.zeros(num_states, np.int32),
            templates=np.zeros(num_states, np.int32),
            reached=np.zeros(num_states + 1, np.int32),
            pending=np.zeros(num_states, np.int32),
            is_pending=np.zeros(num_states, bool),
        )
        states.costs[self._start], states.reached[:2] = 0, (1, self._start)
        costs, origins = np.empty((2, rows.cells[-1]), np.float32), np.empty((2, rows.cells[-1]), np.int32)
        history = np.zeros(((len(frames) + 1) * _MAX_STATES, 2), np.int32)  # Each node's template, and the node before.
        waiting, waiting_costs = np.zeros(_MAX_STATES, np.int32), np.zeros(_MAX_STATES, np.float32)
        restart, total = self._start if continuous else -1, 0.0
        search = rows, self._arcs, copies, states, costs, origins, history, waiting, waiting_costs
        for first in range(0, len(frames), _TABLE_FRAMES):
            table = self._table(frames[first : first + _TABLE_FRAMES])
            silence = table[:, rows.starts[-1] : rows.starts[-1] + self._silences].min(axis=1)
            total += _advance(table, silence, first, self._penalty, self._beam, restart, *search)
        _leave_states(len(frames), np.float32(_FAR), restart, self._arcs, states, history, waiting, waiting_costs)
        ends = states.reached[1 : 1 + states.reached[0]]
        totals = states.costs[ends] + np.where(ends == restart, 0, self._arcs.final_costs[ends])
        totals = totals if np.isfinite(totals).any() else states.costs[ends]  # No sentence was finished.
        path = np.empty((len(frames), 3), np.int64)
        count = _trace(history, states.nodes[ends[totals.argmin()]], path)
        return [Found(*each) for each in path[:count][::-1].tolist()], total + float(totals.min())


def _weighted_arcs(acceptor: WordAcceptor, weight: float, penalty: float) -> tuple[_Arcs, Ints]:
    """With the word of each pair."""
    size, ends = len(acceptor.final_costs), np.isfinite(acceptor.final_costs)
    order = np.lexsort((acceptor.arc_words, np.repeat(np.arange(size), np.diff(acceptor.arc_offsets))))
    words, targets = acceptor.arc_words[order], acceptor.arc_targets[order]
    keys, pairs = np.unique(words.astype(np.int64) * size + targets, return_inverse=True)
    costs = (weight * acceptor.arc_costs[order] + penalty * (words != EPSILON)).astype(np.float32)
    final_costs = np.where(ends, weight * np.where(ends, acceptor.final_costs, 0), np.inf).astype(np.float32)
    silent = int(np.searchsorted(keys, size))
    return _Arcs(acceptor.arc_offsets, words, targets, costs, pairs - silent, final_costs), keys[silent:] // size


@numba.njit(cache=True, nogil=True)
def _advance(
    table: Floats,
    silence: Floats,
    first: int,
    penalty: _Cost,
    beam: _Cost,
    restart: int,
    rows: _Rows,
    arcs: _Arcs,
    copies: _Copies,
    states: _States,
    costs: Floats,
    origins: Ints,
    history: Ints,
    waiting: Ints,
    waiting_costs: Floats,
) -> float:
    """Take the frames from `first`. To stay precise, costs count from the best so far: returns what was taken off."""
    taken_off = 0.0
    for step in range(len(table)):
        frame, least = first + step, _NEVER
        for copy in range(len(copies.best)):
            least = min(least, copies.best[copy])
        count = _leave_states(frame, beam, restart, arcs, states, history, waiting, waiting_costs)
        for rank in range(count):
            least = min(least, waiting_costs[rank])
        _enter_words(least + beam, rows, arcs, copies, states)
        for copy in range(len(copies.best)):
            least = min(least, copies.entry_costs[copy])
        taken_off += float(least)
        for rank in range(count):
            cost = waiting_costs[rank] + silence[step] - least
            _reach(states, waiting[rank], cost, frame * _MAX_STATES + rank, _SILENCE)
        _move(table, step, frame % 2, least, penalty, beam, rows, arcs, copies, states, costs, origins)
    return taken_off


@numba.njit(cache=True, nogil=True)
def _reach(states: _States, state: int, cost: _Cost, node: int, template: int) -> bool:
    if not np.float32(cost) < states.costs[state]:
        return False
    if states.costs[state] == _NEVER:
        states.reached[0] += 1
        states.reached[states.reached[0]] = state
    states.costs[state], states.nodes[state], states.templates[state] = cost, node, template
    return True


@numba.njit(cache=True, nogil=True)
def _leave_states(
    frame: int, beam: _Cost, restart: int, arcs: _Arcs, states: _States, history: Ints, waiting: Ints, costs: Floats
) -> int:
    """Make nodes of the best states and follow their silent arcs. Lists them in `waiting`, and returns how many."""
    reached, least, width = states.reached, _NEVER, beam
    for place in range(1, 1 + reached[0]):
        least = min(least, states.costs[reached[place]])
    for _ in range(100):  # Narrow the beam until they fit.
        count = 0
        for place in range(1, 1 + reached[0]):
            count += states.costs[reached[place]] - least <= width
        if count <= _MAX_STATES:
            break
        width = np.minimum(width, np.float32(1e6)) * np.float32(0.75)
    count = 0
    for place in range(1, 1 + reached[0]):
        state = reached[place]
        if states.costs[state] - least <= width and count < _MAX_STATES:
            node = frame * _MAX_STATES + count
            history[node, 0], history[node, 1], states.nodes[state] = states.templates[state], states.nodes[state], node
            waiting[count], costs[count], states.pending[count] = state, states.costs[state], state
            states.is_pending[state], reached[1 + count] = True, state
            count += 1
        else:
            states.costs[state] = _NEVER
    reached[0] = count
    _follow_silent_arcs(arcs, states, count)
    if restart >= 0:
        for place in range(1, 1 + reached[0]):
            state = reached[place]
            if _reach(states, restart, states.costs[state] + arcs.final_costs[state], states.nodes[state], _SILENCE):
                states.pending[0] = restart
                _follow_silent_arcs(arcs, states, 1)
    return count


@numba.njit(cache=True, nogil=True)
def _follow_silent_arcs(arcs: _Arcs, states: _States, pending: int) -> None:
    while pending:
        pending -= 1
        state = states.pending[pending]
        states.is_pending[state] = False
        for arc in range(arcs.offsets[state], arcs.offsets[state + 1]):
            if arcs.words[arc] != EPSILON:
                break
            target, cost = arcs.targets[arc], states.costs[state] + arcs.costs[arc]
            if _reach(states, target, cost, states.nodes[state], _SILENCE) and not states.is_pending[target]:
                states.pending[pending], states.is_pending[target] = target, True
                pending += 1


@numba.njit(cache=True, nogil=True)
def _enter_words(limit: _Cost, rows: _Rows, arcs: _Arcs, copies: _Copies, states: _States) -> None:
    """Offer each state's path to the words that may follow, and clear the states."""
    words, pairs, arc_costs, of_word = arcs.words, arcs.pairs, arcs.costs, rows.copies
    of_pair, served, best, entry_costs, entry_nodes = copies
    for place in range(1, 1 + states.reached[0]):
        state = states.reached[place]
        before, node = states.costs[state], states.nodes[state]
        for arc in range(arcs.offsets[state], arcs.offsets[state + 1]):
            word, cost = words[arc], before + arc_costs[arc]
            if word == EPSILON or cost > limit:
                continue
            copy = of_pair[pairs[arc]]
            if copy < 0:
                worst = cost
                for other in range(of_word[word], of_word[word + 1]):
                    if served[other] < 0:
                        copy = other
                        break
                    if min(best[other], entry_costs[other]) > worst:
                        copy, worst = other, min(best[other], entry_costs[other])
                if copy < 0:
                    continue
                if served[copy] >= 0:
                    of_pair[pairs[served[copy]]] = -1
                of_pair[pairs[arc]], served[copy], best[copy], entry_costs[copy] = copy, arc, _NEVER, _NEVER
            if cost < entry_costs[copy]:
                entry_costs[copy], entry_nodes[copy] = cost, node
        states.costs[state] = _NEVER
    states.reached[0] = 0


@numba.njit(cache=True, nogil=True, fastmath=True)
def _move(
    table: Floats,
    step: int,
    parity: int,
    least: _Cost,
    penalty: _Cost,
    beam: _Cost,
    rows: _Rows,
    arcs: _Arcs,
    copies: _Copies,
    states: _States,
    costs: Floats,
    origins: Ints,
) -> None:
    """Match one frame in each copy that is in use, and pass the words that end to their states."""
    old, new, old_origins, new_origins = costs[parity], costs[1 - parity], origins[parity], origins[1 - parity]
    of_word, starts, copies_of, cells = rows
    _, served, best, entry_costs, entry_nodes = copies
    distances, one, two = table[step], np.uint64(1), np.uint64(2)  # Unsigned indices let the loop be vectorised.
    # So does a minimum of integers. No cost is negative, so their bits are in the same order as they are.
    new_bits, best_bits = new.view(np.int32), best.view(np.int32)
    for word in range(len(of_word) - 1):
        for copy in range(copies_of[word], copies_of[word + 1]):
            entry, in_use = entry_costs[copy], best[copy] <= least + beam
            if not in_use and entry == _NEVER:
                best[copy] = _NEVER
                continue
            column, cell = np.uint64(starts[of_word[word]]), np.uint64(cells[copy])
            size, shift = np.uint64(cells[copy + 1] - cells[copy]), cells[copy] - starts[of_word[word]]
            if not in_use:
                for k in range(size):
                    old[cell + k] = _NEVER
            for template in range(of_word[word], of_word[word + 1]):
                gap = starts[template] + shift
                old[gap], old[gap + 1], old_origins[gap] = entry - penalty, _NEVER, entry_nodes[copy]
            for k in range(size - two):
                at = cell + k
                skip, cost, stay = old[at] + penalty, old[at + one], old[at + two] + penalty
                skipped, origin, stayed = old_origins[at], old_origins[at + one], old_origins[at + two]
                origin, cost = stayed if stay < cost else origin, stay if stay < cost else cost
                origin, cost = skipped if skip < cost else origin, skip if skip < cost else cost
                cost += distances[column + k + two] - least
                new[at + two], new_origins[at + two] = cost, origin
            lowest = new_bits[cell + two]
            for k in range(two, size):
                lowest = min(lowest, new_bits[cell + k])
            best_bits[copy], entry_costs[copy], winner, cost = lowest, _NEVER, -1, np.float32(_FAR / 2)
            for template in range(of_word[word], of_word[word + 1]):
                if new[starts[template + 1] + shift - 1] < cost:
                    winner, cost = template, new[starts[template + 1] + shift - 1]
            if winner >= 0:
                _reach(states, arcs.targets[served[copy]], cost, new_origins[starts[winner + 1] + shift - 1], winner)


@numba.njit(cache=True, nogil=True)
def _trace(history: Ints, node: int, path: Ints) -> int:
    """Fill `path` with the template, start and end of each word, from the last. Returns their number."""
    count = 0
    while node >= _MAX_STATES:
        template, before = history[node, 0], history[node, 1]
        if template != _SILENCE:
            path[count, 0], path[count, 1], path[count, 2] = template, before // _MAX_STATES, node // _MAX_STATES
            count += 1
        node = before
    return count
