"""The native engine: token passing with beam pruning. It decodes, and it aligns."""

from typing import Any

import numba
import numpy as np

from senone.arrays import Bools, Floats, Ints
from senone.hmm.model import Transitions
from senone.hmm.scores import TABLE, LinearScores
from senone.search.graph import Graph
from senone.search.settings import Beams
from senone.search.trellis import Trellis

# A token is a state at a frame, and a link is one frame's step between two tokens.
_TOKEN = np.dtype([("state", "i4"), ("senone", "i4"), ("cost", "f4"), ("slack", "f4")])
_LINK = np.dtype([("source", "i4"), ("target", "i4"), ("step", "i4"), ("cost", "f4")])
# Places in `counts`. The last frame's tokens are NEWEST:TOKENS.
_NEWEST, _TOKENS, _LINKS = range(3)
_FRAMES_AHEAD = 4
_HISTOGRAM_BINS = 256
_MIN_ACTIVE_REACH = 8  # `min_active` widens the beam by at most this factor.


class BeamSearch:
    """Searches one utterance after another, in one graph. An utterance's frames may arrive in pieces."""

    def __init__(self, graph: Graph, transitions: Transitions, lm_weight: float, beams: Beams) -> None:
        self.graph, self.beams = graph, beams
        self._scale = 1 / lm_weight
        self._transitions = transitions.scaled(self._scale)
        self._slots = np.zeros(len(graph.final_costs), dtype=np.int32)
        self._tokens, self._links = np.empty(1 << 16, _TOKEN), np.empty(1 << 17, _LINK)
        self._counts = np.zeros(3, dtype=np.int64)

    def start(self, sentence: int = 0) -> None:
        _start(self._tokens, self._counts, int(sentence))

    def advance(self, inputs: Floats, scorer: LinearScores = TABLE) -> None:
        """Consume (frames, senones) log-likelihoods, or (frames, F) inputs of `scorer`."""
        inputs = np.ascontiguousarray(inputs, dtype=np.float32)
        while True:
            done = _advance(*self._arguments(inputs, scorer))
            inputs = inputs[done:]
            if not len(inputs):
                return
            self._make_room(stuck=done == 0)

    def best_so_far(self, frames: int) -> Ints:
        """(frames,) the steps of the leading path through the `frames` consumed so far. The search can go on."""
        steps = np.full(frames, ~0, dtype=np.int32)
        leader = self._counts[_NEWEST] + self._tokens["cost"][self._counts[_NEWEST] : self._counts[_TOKENS]].argmin()
        _trace_back(self._tokens, self._links[: self._counts[_LINKS]], leader, steps)
        return steps

    def cost_of_ending(self) -> float:
        """How much worse than the leading path the best one is that may end a sentence now."""
        newest = self._tokens[self._counts[_NEWEST] : self._counts[_TOKENS]]
        return float((newest["cost"] + self.graph.final_costs[newest["state"]]).min() - newest["cost"].min())

    def finish(self) -> tuple[Trellis, bool]:
        """The paths within the lattice beam, and whether they end where a sentence may. If none does, all count."""
        buffers = self._tokens, self._links, self._counts
        complete = _finish(self.graph.final_costs, self._transitions.leave, *buffers, float(self.beams.lattice_beam))
        links = self._links[: self._counts[_LINKS]]
        return Trellis(links["source"].copy(), links["target"].copy(), links["step"].copy()), complete

    def search(self, inputs: Floats, scorer: LinearScores = TABLE, sentence: int = 0) -> tuple[Trellis, bool]:
        self.start(sentence)
        self.advance(inputs, scorer)
        return self.finish()

    def best_paths(self, inputs: Floats, scorer: LinearScores, offsets: Ints, sentences: Ints) -> tuple[Ints, Bools]:
        """For utterances end to end in `inputs`: each frame's step, as in a trellis, and whether each path is complete.

        Short utterances cost less to search than to call Numba for, so they go in one call.
        """
        assert self.beams.lattice_beam == 0
        steps, complete = np.full(len(inputs), ~0, dtype=np.int32), np.zeros(len(sentences), dtype=bool)
        utterance = frame = 0
        while True:
            batch = offsets, sentences, steps, complete, utterance, frame
            utterance, reached = _best_paths(*(self._arguments(inputs, scorer) + batch))
            if utterance == len(sentences):
                return steps, complete
            self._make_room(stuck=reached == frame)
            frame = reached

    def _arguments(self, inputs: Floats, scorer: LinearScores) -> tuple[Any, ...]:
        beams = self.beams
        limits = (float(beams.beam), beams.min_active, beams.max_active, float(beams.lattice_beam))
        buffers = (self._slots, self._tokens, self._links, self._counts)
        return self.graph, self._transitions, inputs, scorer, self._scale, limits, *buffers

    def _make_room(self, stuck: bool) -> None:
        """Forget what no living token needs, and grow only if that is not enough."""
        self._tokens["slack"][self._counts[_NEWEST] : self._counts[_TOKENS]] = 0
        _prune(self._tokens, self._links, self._counts, float(self.beams.lattice_beam))
        if stuck or 4 * self._counts[_TOKENS] > len(self._tokens) or 4 * self._counts[_LINKS] > len(self._links):
            self._tokens, self._links = (np.resize(array, 2 * len(array)) for array in (self._tokens, self._links))


@numba.njit(cache=True, nogil=True)
def _best_paths(
    graph: Graph,
    transitions: Transitions,
    inputs: Floats,
    scorer: LinearScores,
    scale: float,
    limits: tuple[float, int, int, float],
    slots: Ints,
    tokens: np.ndarray,
    links: np.ndarray,
    counts: Ints,
    offsets: Ints,
    sentences: Ints,
    steps: Ints,
    complete: Bools,
    first_utterance: int,
    frame: int,
) -> tuple[int, int]:
    """Search on from this utterance and frame until the buffers are full, and return where that was."""
    for utterance in range(first_utterance, len(sentences)):
        first, end = offsets[utterance], offsets[utterance + 1]
        if frame == first:
            _start(tokens, counts, sentences[utterance])
        frame += _advance(graph, transitions, inputs[frame:end], scorer, scale, limits, slots, tokens, links, counts)
        if frame < end:
            return utterance, frame
        complete[utterance] = _finish(graph.final_costs, transitions.leave, tokens, links, counts, 0.0)
        for link in range(counts[_LINKS]):
            steps[first + link] = links[link].step
    return len(sentences), frame


@numba.njit(cache=True, nogil=True)
def _start(tokens: np.ndarray, counts: Ints, sentence: int) -> None:
    tokens[0].state, tokens[0].senone, tokens[0].cost = sentence, -1, 0
    counts[_NEWEST], counts[_TOKENS], counts[_LINKS] = 0, 1, 0


@numba.njit(cache=True, nogil=True)
def _finish(
    final_costs: Floats, leave: Floats, tokens: np.ndarray, links: np.ndarray, counts: Ints, lattice_beam: float
) -> bool:
    newest = tokens[counts[_NEWEST] : counts[_TOKENS]]
    complete = False
    for token in newest:
        complete |= final_costs[token.state] < np.inf
    leader = 0
    for index, token in enumerate(newest):
        token.slack = token.cost + leave[token.senone] + (final_costs[token.state] if complete else 0)
        if token.slack < newest[leader].slack:
            leader = index
    best = newest[leader].slack
    for token in newest:
        token.slack = token.slack - best if lattice_beam > 0 else np.inf
    newest[leader].slack = 0
    _prune(tokens, links, counts, lattice_beam)
    return complete


@numba.njit(cache=True, nogil=True)
def _trace_back(tokens: np.ndarray, links: np.ndarray, token: int, steps: Ints) -> None:
    frame = len(steps)
    for index in range(len(links) - 1, -1, -1):
        if links[index].target == token and links[index].cost <= tokens[token].cost:
            frame -= 1
            steps[frame], token = links[index].step, links[index].source


@numba.njit(cache=True, nogil=True, inline="always")
def _score_ahead(scorer: LinearScores, inputs: Floats, frame: int, senone: int, ahead: Floats) -> None:
    """Score four frames. A senone stays active for a while, and fetching its rows costs more than using them."""
    coefficients, last = scorer.coefficients, len(inputs) - 1
    frame0, frame1 = np.uint32(frame), np.uint32(min(frame + 1, last))
    frame2, frame3 = np.uint32(min(frame + 2, last)), np.uint32(min(frame + 3, last))
    best0 = best1 = best2 = best3 = np.float32(-1e30)
    for row in range(np.uint32(scorer.offsets[senone]), np.uint32(scorer.offsets[senone + 1])):
        sum0 = sum1 = sum2 = sum3 = scorer.constants[row]
        for i in range(inputs.shape[1]):
            coefficient = coefficients[row, i]
            sum0 += coefficient * inputs[frame0, i]
            sum1 += coefficient * inputs[frame1, i]
            sum2 += coefficient * inputs[frame2, i]
            sum3 += coefficient * inputs[frame3, i]
        best0, best1, best2, best3 = max(best0, sum0), max(best1, sum1), max(best2, sum2), max(best3, sum3)
    ahead[senone, 0], ahead[senone, 1], ahead[senone, 2], ahead[senone, 3] = best0, best1, best2, best3


@numba.njit(cache=True, nogil=True)
def _beam_for(tokens: np.ndarray, best: float, beam: float, min_active: int, max_active: int, histogram: Ints) -> float:
    """The beam that keeps between `min_active` and `max_active` of the tokens."""
    if len(tokens) <= min_active:
        return beam * _MIN_ACTIVE_REACH
    within = 0
    for token in tokens:
        within += token.cost <= best + beam
    if min_active <= within <= max_active:
        return beam
    wanted, span = (max_active, beam) if within > max_active else (min_active, beam * _MIN_ACTIVE_REACH)
    for place in range(_HISTOGRAM_BINS):
        histogram[place] = 0
    bins_per_cost = _HISTOGRAM_BINS / span
    for token in tokens:
        histogram[min(int((token.cost - best) * bins_per_cost), _HISTOGRAM_BINS - 1)] += 1
    place = 0
    while wanted > 0:
        wanted -= histogram[place]
        place += 1
    return place / bins_per_cost


@numba.njit(cache=True, nogil=True, fastmath={"reassoc", "contract", "nsz"})
def _advance(
    graph: Graph,
    transitions: Transitions,
    inputs: Floats,
    scorer: LinearScores,
    scale: float,
    limits: tuple[float, int, int, float],
    slots: Ints,
    tokens: np.ndarray,
    links: np.ndarray,
    counts: Ints,
) -> int:
    """Consume frames until the buffers are full, and return how many.

    `slots` maps a state to its token. It is never cleared: an entry counts only if that token is new and agrees.
    """
    full_beam, min_active, max_active, lattice_beam = limits
    offsets, targets, arc_senones, arc_costs = graph.arc_offsets, graph.arc_targets, graph.arc_senones, graph.arc_costs
    ahead = np.empty((len(transitions.stay), _FRAMES_AHEAD), dtype=np.float32)
    scored_at = np.full(len(transitions.stay), -_FRAMES_AHEAD)
    gain = np.float32(scale)
    histogram = np.empty(_HISTOGRAM_BINS, dtype=np.int64)
    on_demand = len(scorer.offsets) > 0
    for frame in range(len(inputs)):
        first, end, num_links = counts[_NEWEST], counts[_TOKENS], counts[_LINKS]
        num_tokens, leader = end, first
        for token in range(first, end):
            if tokens[token].cost < tokens[leader].cost:
                leader = token
        best = tokens[leader].cost
        beam = np.float32(_beam_for(tokens[first:end], best, full_beam, min_active, max_active, histogram))
        reach = np.float32(beam + 0.5)
        cutoff = least_emission = np.float32(np.inf)
        # The leader goes first, to set a tight cutoff for the rest.
        for turn in range(first, end):
            token = leader if turn == first else first if turn == leader else turn
            # Costs restart from zero each frame, or float32 would lose them in a long utterance.
            behind = tokens[token].cost - best
            if behind > beam:
                continue
            state, own = tokens[token].state, tokens[token].senone
            first_arc, end_arc = offsets[state], offsets[state + 1]
            if num_tokens + end_arc - first_arc >= len(tokens) or num_links + end_arc - first_arc >= len(links):
                return frame
            leaving = behind + transitions.leave[own] if own >= 0 else behind
            for arc in range(first_arc - (own >= 0), end_arc):
                if arc < first_arc:
                    senone, cost = own, behind + transitions.stay[own]
                else:
                    senone, cost = arc_senones[np.uint32(arc)], leaving + arc_costs[np.uint32(arc)]
                if on_demand:
                    if frame - scored_at[np.uint32(senone)] >= _FRAMES_AHEAD:
                        # Most arcs into a new word are hopeless before they are scored, and scoring is the dear part.
                        if cost + least_emission > cutoff:
                            continue
                        scored_at[senone] = frame
                        _score_ahead(scorer, inputs, frame, senone, ahead)
                    emission = -gain * ahead[np.uint32(senone), np.uint32(frame - scored_at[np.uint32(senone)])]
                    least_emission = min(least_emission, emission)
                else:
                    emission = -gain * inputs[frame, np.uint32(senone)]
                cost += emission
                if cost > cutoff:
                    continue
                cutoff = min(cutoff, cost + reach)
                target, step = (state, np.int64(~state)) if arc < first_arc else (targets[np.uint32(arc)], arc)
                slot = slots[np.uint32(target)]
                if end <= slot < num_tokens and tokens[np.uint32(slot)].state == target:
                    reached = tokens[np.uint32(slot)]
                    if cost >= reached.cost + lattice_beam:
                        continue
                    reached.cost = min(reached.cost, cost)
                else:
                    slots[np.uint32(target)] = slot = num_tokens
                    reached = tokens[np.uint32(slot)]
                    reached.state, reached.senone, reached.cost = target, senone, cost
                    num_tokens += 1
                link = links[np.uint32(num_links)]
                link.source, link.target, link.step, link.cost = token, slot, step, cost
                num_links += 1
        if num_tokens > end:  # Only a graph with no arc at all leaves no token.
            counts[_NEWEST], counts[_TOKENS], counts[_LINKS] = end, num_tokens, num_links
    return len(inputs)


@numba.njit(cache=True, nogil=True)
def _prune(tokens: np.ndarray, links: np.ndarray, counts: Ints, lattice_beam: float) -> None:
    """Keep what lies within the lattice beam of a path to one of the newest tokens, whose slack the caller sets.

    A token's slack is how much worse the best path through it is than the best path to where that one ends.
    """
    for token in range(counts[_NEWEST]):
        tokens[token].slack = np.inf
    first_kept = counts[_LINKS]
    for index in range(counts[_LINKS] - 1, -1, -1):
        link = links[index]
        reached = tokens[np.uint32(link.target)]
        slack = reached.slack + (link.cost - reached.cost)
        if slack <= lattice_beam:
            tokens[link.source].slack = min(tokens[link.source].slack, slack)
            first_kept -= 1
            links[first_kept] = link
    numbers = np.empty(counts[_TOKENS], dtype=np.int32)
    num_tokens = num_older = 0
    for token in range(counts[_TOKENS]):
        if tokens[token].slack <= lattice_beam:
            numbers[token] = num_tokens
            tokens[num_tokens] = tokens[token]
            num_tokens += 1
            num_older += token < counts[_NEWEST]
    num_links = counts[_LINKS] - first_kept
    for index in range(num_links):
        links[index] = links[first_kept + index]
        links[index].source, links[index].target = numbers[links[index].source], numbers[links[index].target]
    counts[_NEWEST], counts[_TOKENS], counts[_LINKS] = num_older, num_tokens, num_links
