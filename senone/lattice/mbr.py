"""Minimum-Bayes-risk decoding, and the times and confidences of words."""

from typing import NamedTuple

import numpy as np

from senone.arrays import Floats, Ints
from senone.language.acceptor import EPSILON
from senone.lattice.combination import COMBINED_WEIGHTS
from senone.lattice.lattice import Lattice, Weights
from senone.lattice.paths import arc_costs, best_path
from senone.lattice.posteriors import sweep
from senone.lattice.pruning import NEGLIGIBLE, prune_lattice
from senone.lattice.slots import Votes, vote

_MAX_ROUNDS = 10
_MARGIN = 1e-5  # A word must beat the one in its slot by more than rounding.


class TimedWord(NamedTuple):
    word: int
    start: int  # The word covers frames start:end.
    end: int
    confidence: float  # The posterior probability of this word in this place


def mbr_words(lattice: Lattice, weights: Weights) -> tuple[int, ...]:
    """The words with the fewest expected errors, found by improving on the best path. They need not be a path."""
    return tuple(timed.word for timed in timed_words(lattice, weights, mbr=True))


def timed_words(lattice: Lattice, weights: Weights, mbr: bool) -> list[TimedWord]:
    """The minimum-Bayes-risk words, or those of the best path. They are in order and never overlap."""
    if weights != COMBINED_WEIGHTS:  # There the members have been pruned, each against its own best path.
        lattice = prune_lattice(lattice, weights, NEGLIGIBLE)
    costs = arc_costs(lattice, weights)
    forward, _ = sweep(lattice, costs, summed=True)
    shares = np.exp(forward[lattice.targets] - forward[lattice.sources] - costs)

    arcs = best_path(lattice, weights)  # For each word of the hypothesis, an arc that says it
    arcs = arcs[lattice.words[arcs] != EPSILON]
    for rounds_left in reversed(range(_MAX_ROUNDS if mbr else 1)):
        slot_words = np.full(2 * len(arcs) + 1, EPSILON, dtype=np.int32)
        slot_words[1::2] = lattice.words[arcs]
        starts, ends = _times(lattice, arcs)
        slot_frames = np.append(np.column_stack([starts, (starts + ends) // 2]), ends[-1:] if len(arcs) else [0])
        votes = vote(lattice, shares, slot_words, slot_frames)
        support = _support(lattice, votes, slot_words)
        if not rounds_left or (better := _improved(lattice, votes, arcs, support)) is None:
            break
        arcs = better
    columns = (lattice.words[arcs], starts, ends, np.minimum(support[1::2], 1))
    return list(map(TimedWord, *(column.tolist() for column in columns)))


def _support(lattice: Lattice, votes: Votes, slot_words: Ints) -> Floats:
    """(slots,) the probability of what each slot holds now."""
    agrees = lattice.words[votes.arcs] == slot_words[votes.slots]
    same_word = np.bincount(votes.slots, votes.probabilities * agrees, minlength=len(slot_words))
    return np.where(slot_words == EPSILON, _emptiness(votes, len(slot_words)), same_word)


def _emptiness(votes: Votes, slots: int) -> Floats:
    return 1.0 - np.bincount(votes.slots, votes.probabilities, minlength=slots)


def _improved(lattice: Lattice, votes: Votes, arcs: Ints, support: Floats) -> Ints | None:
    """The hypothesis with the likeliest word, or none, in each slot. None if that is what it has already."""
    if support.min() >= 0.5:
        return None
    _, rivals = np.unique(votes.slots << 32 | lattice.words[votes.arcs], return_inverse=True)
    totals = np.bincount(rivals, votes.probabilities)[rivals]
    order = np.lexsort((-votes.probabilities, -totals, votes.slots))
    slots, firsts = np.unique(votes.slots[order], return_index=True)
    leaders = order[firsts]  # In each slot, the strongest arc of the strongest word

    best, best_arcs = _emptiness(votes, len(support)), np.full(len(support), -1)
    wins = totals[leaders] > best[slots]
    best[slots[wins]], best_arcs[slots[wins]] = totals[leaders[wins]], votes.arcs[leaders[wins]]
    changes = best > support + _MARGIN
    if not changes.any():
        return None
    slot_arcs = np.full(len(support), -1)
    slot_arcs[1::2] = arcs
    slot_arcs[changes] = best_arcs[changes]
    return slot_arcs[slot_arcs >= 0]


def _times(lattice: Lattice, arcs: Ints) -> tuple[Ints, Ints]:
    """The starts and ends of some arcs. Arcs of different paths may overlap, and then share out the frames."""
    starts, ends = lattice.node_frames[lattice.sources[arcs]], lattice.node_frames[lattice.targets[arcs]]
    if (ends[:-1] <= starts[1:]).all():
        return starts, ends
    seams = (ends[:-1] + starts[1:]) // 2
    starts[1:], ends[:-1] = np.maximum(starts[1:], seams), np.minimum(ends[:-1], seams)
    # Each word keeps a frame at least, inside the utterance.
    places = np.arange(len(arcs))
    slack = np.minimum(np.maximum.accumulate(starts - places), max(lattice.node_frames[-1] - len(arcs), 0))
    starts = slack + places
    ends[:-1] = np.minimum(ends[:-1], starts[1:])
    return starts, np.maximum(ends, starts + 1)
