"""Arcs that lead back, added to a finished graph."""

import numpy as np

from senone.arrays import Floats, Ints, offsets_of
from senone.hmm.phones import SILENCE
from senone.language.acceptor import EPSILON
from senone.search.graph import Graph

_REPEAT_COST = 1.0


def repeat_silence(graph: Graph, num_steps: int) -> Graph:
    """The graph with an arc from the end of each silence to its start.

    A long pause has more breaths and clicks than one pass through the HMM can explain, and they would become words.
    """
    firsts = lasts = np.flatnonzero((graph.state_phones == SILENCE) & (graph.state_steps == 0))
    for _ in range(num_steps - 1):  # Silence has no context, so its states form a chain.
        lasts = graph.arc_targets[graph.arc_offsets[lasts]]
    order = np.argsort(lasts)
    return _with_arcs(graph, lasts[order], firsts[order], _REPEAT_COST) if num_steps > 1 else graph


def repeat_sentences(graph: Graph) -> Graph:
    """The graph with arcs from the silence that ends a sentence to the silence that starts another."""
    openings = np.arange(*graph.arc_offsets[:2])
    openings = openings[graph.state_phones[graph.arc_targets[openings]] == SILENCE]
    endings = np.flatnonzero((graph.state_phones == SILENCE) & np.isfinite(graph.final_costs))
    sources, copied = np.repeat(endings, len(openings)), np.tile(openings, len(endings))
    costs = graph.arc_costs[copied] + graph.final_costs[sources]
    return _with_arcs(graph, sources, graph.arc_targets[copied], costs, graph.arc_words[copied])


def _with_arcs(graph: Graph, sources: Ints, targets: Ints, costs: Floats | float, words: Ints | int = EPSILON) -> Graph:
    """`sources` must be in order."""
    places = graph.arc_offsets[sources + 1]
    added = offsets_of(np.bincount(sources, minlength=len(graph.final_costs)))
    return graph._replace(
        arc_offsets=(graph.arc_offsets + added).astype(np.int32),
        arc_targets=np.insert(graph.arc_targets, places, targets),
        arc_senones=np.insert(graph.arc_senones, places, graph.state_senones[targets]),
        arc_words=np.insert(graph.arc_words, places, words),
        arc_costs=np.insert(graph.arc_costs, places, costs),
    )
