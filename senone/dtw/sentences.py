"""What a word acceptor allows of the words that have templates."""

import numpy as np

from senone.arrays import Bools, Ints, offsets_of, rows_of
from senone.language.acceptor import EPSILON, WordAcceptor


def with_words(acceptor: WordAcceptor, wanted: Bools) -> WordAcceptor:
    """Only the paths whose words are all (words,) `wanted`, and only the states on them."""
    sources, targets, size = rows_of(acceptor.arc_offsets), acceptor.arc_targets, len(acceptor.final_costs)
    kept = wanted[acceptor.arc_words] | (acceptor.arc_words == EPSILON)
    alive = _reached(sources[kept], targets[kept], acceptor.starts, size)
    alive &= _reached(targets[kept], sources[kept], np.flatnonzero(np.isfinite(acceptor.final_costs)), size)
    kept &= alive[sources] & alive[targets]
    alive[acceptor.starts] = True
    numbers = np.cumsum(alive, dtype=np.int32) - 1
    return WordAcceptor(
        numbers[acceptor.starts],
        offsets_of(np.bincount(numbers[sources[kept]], minlength=alive.sum())),
        numbers[targets[kept]],
        acceptor.arc_words[kept],
        acceptor.arc_costs[kept],
        acceptor.final_costs[alive],
    )


def lone_words(acceptor: WordAcceptor) -> Ints:
    """The words that are a whole sentence."""
    sources, targets, size = rows_of(acceptor.arc_offsets), acceptor.arc_targets, len(acceptor.final_costs)
    silent = acceptor.arc_words == EPSILON
    opening = _reached(sources[silent], targets[silent], acceptor.starts, size)
    closing = _reached(targets[silent], sources[silent], np.flatnonzero(np.isfinite(acceptor.final_costs)), size)
    return np.unique(acceptor.arc_words[~silent & opening[sources] & closing[targets]])


def connects_words(acceptor: WordAcceptor) -> bool:
    """Whether one word can follow another."""
    sources, targets, spoken = rows_of(acceptor.arc_offsets), acceptor.arc_targets, acceptor.arc_words != EPSILON
    return bool(_reached(sources, targets, targets[spoken], len(acceptor.final_costs))[sources[spoken]].any())


def one_of(words: Ints) -> WordAcceptor:
    """Each sentence is one of these words, and all are equally likely."""
    return WordAcceptor(
        starts=np.zeros(1, np.int32),
        arc_offsets=offsets_of([len(words), 0]),
        arc_targets=np.ones(len(words), np.int32),
        arc_words=words.astype(np.int32),
        arc_costs=np.full(len(words), np.log(max(len(words), 1)), np.float32),
        final_costs=np.array([np.inf, 0], np.float32),
    )


def _reached(sources: Ints, targets: Ints, seeds: Ints, size: int) -> Bools:
    """(size,) the states that some arcs lead to from the seeds, which count too."""
    from scipy.sparse import csr_matrix
    from scipy.sparse.csgraph import breadth_first_order

    arcs = np.append(sources, np.full(len(seeds), size)), np.append(targets, seeds)
    graph = csr_matrix((np.ones(len(arcs[0])), arcs), shape=(size + 1, size + 1))
    return np.bincount(breadth_first_order(graph, size, return_predecessors=False), minlength=size + 1)[:size] > 0
