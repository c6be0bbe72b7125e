"""The lattice that both search engines produce."""

from typing import NamedTuple

from senone.arrays import Floats, Ints


class Lattice(NamedTuple):
    """The likely word sequences of one utterance, as an acyclic graph with a word or a silence on each arc.

    Node 0 is the start and the last node is the only end. Nodes are in topological order and in order of time, arcs
    are sorted by source, and every arc lies on a complete path. A lattice of one node means that nothing was
    recognised. Costs are negative natural logs, unscaled. Graph costs hold the language model, pronunciations and
    silences; they add up exactly along a complete path, though part of a word's cost may lie on the arc before it.
    """

    node_frames: Ints  # (nodes,) int32: an arc covers frames node_frames[source]:node_frames[target]
    sources: Ints  # (arcs,) int32
    targets: Ints  # (arcs,) int32
    words: Ints  # (arcs,) int32 ids in the graph's word table; EPSILON for silence or an unknown word
    acoustic_costs: Floats  # (arcs,) float32
    graph_costs: Floats  # (arcs,) float32
    phone_offsets: Ints  # (arcs + 1,) int64: each arc's stretch of the two arrays below
    phones: Ints  # (phones,) int32 ids in the model's phone set
    phone_frames: Ints  # (phones,) int32: the frame at which each phone starts


class Weights(NamedTuple):
    """How an arc's costs combine: `acoustic / lm_weight + graph + word_penalty`, the penalty for words alone."""

    lm_weight: float
    word_penalty: float = 0.0
