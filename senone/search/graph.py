"""HCLG: phones in context to HMM states. The one graph builder, for decoding and for training."""

from typing import Any, NamedTuple

import numba
import numpy as np

from senone.arrays import Floats, Ints
from senone.hmm.phones import POSITIONS, SILENCE
from senone.hmm.tree import Tree, senone_of
from senone.language.acceptor import EPSILON, WordAcceptor
from senone.search.phone_graph import NO_PHONE, PhoneGraph, build_phone_graph
from senone.search.pronunciations import Pronunciations


class Graph(NamedTuple):
    """Every arc consumes a frame, which its target's senone scores; there are no epsilons.

    State `i` starts sentence `i`, and has no phone. Every other state has a self-loop, which is not stored. Costs hold
    no transition probabilities, so a graph outlives their training. A word's arc lies somewhere within the word.
    """

    state_phones: Ints  # (states,) int32, NO_PHONE for a start
    state_steps: Ints  # (states,) int8
    state_senones: Ints  # (states,) int32
    final_costs: Floats  # (states,) float32, infinite where a sentence cannot end
    arc_offsets: Ints  # (states + 1,) int32
    arc_targets: Ints  # (arcs,) int32
    arc_senones: Ints  # (arcs,) int32: the target's, repeated here so that search reads memory in order
    arc_words: Ints  # (arcs,) int32
    arc_costs: Floats  # (arcs,) float32


# While it is built, the graph has vertices that consume no frame: the end, and one for each phone-graph state in each
# context. These are the columns of its vertices and edges.
_PHONE, _STEP, _SENONE, _FIRST_EDGE, _END_EDGE = range(5)
_STATE, _LEFT = _STEP, _SENONE  # A context's vertex keeps ~phone - 2 under _PHONE, and these in the next two.
_TARGET, _WORD = range(2)
_END = 0
_wide: Any = np.int64  # Numba compiles a kernel again for each width of integer that it is called with.


def build_graph(acceptor: WordAcceptor, lexicon: Pronunciations, tree: Tree) -> Graph:
    return expand_phones(build_phone_graph(acceptor, lexicon), tree)


def expand_phones(phone_graph: PhoneGraph, tree: Tree) -> Graph:
    num_starts = len(phone_graph.starts)
    vertices, edges, edge_costs = _expand_contexts(phone_graph, tree)
    kept = np.concatenate([1 + np.arange(num_starts), np.flatnonzero(vertices[:, _PHONE] >= 0)]).astype(np.int32)
    numbers = np.full(len(vertices), -1, dtype=np.int32)
    numbers[kept] = np.arange(len(kept))
    final_costs = np.full(len(kept), np.inf, dtype=np.float32)
    arc_offsets = np.zeros(len(kept) + 1, dtype=np.int32)
    arcs: list[Any] = [np.zeros(0, dtype) for dtype in (np.int32, np.int32, np.float32)]
    # The first pass counts the arcs, and the second stores them.
    _remove_epsilons(vertices, edges, edge_costs, kept, numbers, final_costs, arc_offsets, *arcs)
    targets, words, costs = (np.empty(arc_offsets[-1], array.dtype) for array in arcs)
    _remove_epsilons(vertices, edges, edge_costs, kept, numbers, final_costs, arc_offsets, targets, words, costs)
    phones, steps, senones = (vertices[kept, column] for column in (_PHONE, _STEP, _SENONE))
    phones[:num_starts], steps[:num_starts], senones[:num_starts] = NO_PHONE, 0, 0
    final_costs[:num_starts] = np.inf
    return Graph(
        phones, steps.astype(np.int8), senones, final_costs, arc_offsets, targets, senones[targets], words, costs
    )


def _expand_contexts(phones: PhoneGraph, tree: Tree) -> tuple[Ints, Ints, Floats]:
    """(vertices, 5), (edges, 2) and (edges,) costs. Vertex `1 + i` starts sentence `i`."""
    num_starts, widest = len(phones.starts), int(np.diff(phones.arc_offsets).max()) + 1
    headroom = widest * (tree.roots.shape[1] + 2)  # What one context can add.
    capacity = 2 * len(phones.arc_targets) + num_starts + 2 * headroom
    vertices = np.zeros((capacity, 5), dtype=np.int32)
    vertices[: 1 + num_starts, _PHONE] = ~NO_PHONE - 2
    vertices[1 : 1 + num_starts, _STATE] = phones.starts
    vertices[1 : 1 + num_starts, _LEFT] = SILENCE
    signatures = np.zeros(capacity, dtype=np.int64)
    edges, costs = np.zeros((2 * capacity, 2), dtype=np.int32), np.zeros(2 * capacity, dtype=np.float32)
    items = np.zeros((widest, 3 + tree.roots.shape[1]), dtype=np.int64)
    counts = np.array([1, 1 + num_starts, 0])  # Vertices expanded, vertices, edges.
    while True:
        table = np.full(2 << len(vertices).bit_length(), -1, dtype=np.int32)
        _expand(phones, tree, vertices, signatures, table, edges, costs, counts, items, np.zeros(widest), headroom)
        if counts[0] == counts[1]:
            return vertices[: counts[1]], edges[: counts[2]], costs[: counts[2]]
        vertices, signatures, edges, costs = map(_doubled, (vertices, signatures, edges, costs))


def _doubled(array: Any) -> Any:
    return np.concatenate([array, np.zeros_like(array)])


@numba.njit(cache=True, nogil=True)
def _mix(first: int, second: int, third: int) -> int:
    """A 64-bit hash. Vertices are identified by theirs: ten million of them collide once in 300,000 graphs."""
    value = np.uint64(0x9E3779B97F4A7C15)
    for part in (first, second, third):
        value = (value ^ np.uint64(part)) * np.uint64(0xBF58476D1CE4E5B9)
        value = (value ^ (value >> np.uint64(31))) * np.uint64(0x94D049BB133111EB)
        value ^= value >> np.uint64(29)
    return _wide(value)


@numba.njit(cache=True, nogil=True)
def _slot(table: Ints, signatures: Ints, signature: int) -> int:
    """Where the vertex with this signature is in the open-addressed table, or where it belongs."""
    slot = signature & (len(table) - 1)
    while table[slot] >= 0 and signatures[table[slot]] != signature:
        slot = (slot + 1) & (len(table) - 1)
    return slot


@numba.njit(cache=True, nogil=True)
def _vertex(
    vertices: Ints, signatures: Ints, table: Ints, counts: Ints, signature: int, columns: tuple[int, int, int]
) -> int:
    """The vertex with this signature, added if it is new."""
    slot = _slot(table, signatures, signature)
    if table[slot] < 0:
        table[slot] = vertex = counts[1]
        counts[1] += 1
        signatures[vertex] = signature
        vertices[vertex, 0], vertices[vertex, 1], vertices[vertex, 2] = columns
    return table[slot]


@numba.njit(cache=True, nogil=True)
def _expand(
    graph: PhoneGraph,
    tree: Tree,
    vertices: Ints,
    signatures: Ints,
    table: Ints,
    edges: Ints,
    costs: Floats,
    counts: Ints,
    items: Ints,
    item_costs: Floats,
    headroom: int,
) -> None:
    """Expand contexts until none is left or the arrays are nearly full.

    A context is a phone-graph state, the phone that led to it and the base before that. Its phone's HMM is laid out
    only now, when the arcs that leave the state tell the right neighbours. Those that agree on the first senones share
    the first states, and states with the same future are stored once.

    An item is a way onward: its target, its word, the group that it has joined, and its senones.
    """
    num_steps = tree.roots.shape[1]
    for vertex in range(1 + len(graph.starts), counts[1]):
        table[_slot(table, signatures, signatures[vertex])] = vertex
    while counts[0] < counts[1] and counts[1] + headroom < len(vertices) and counts[2] + headroom < len(edges):
        context = counts[0]
        counts[0] += 1
        if vertices[context, _PHONE] >= 0:
            continue
        phone, state = ~(vertices[context, _PHONE] + 2), _wide(vertices[context, _STATE])
        left = _wide(vertices[context, _LEFT])
        base = left if phone == NO_PHONE else phone // POSITIONS
        first_arc, end_arc = graph.arc_offsets[state], graph.arc_offsets[state + 1]

        size = 0
        for arc in range(first_arc, end_arc + 1):
            if arc == end_arc:
                target, word, cost, right = _END, EPSILON, graph.final_costs[state], SILENCE
                if cost == np.inf:
                    continue
            else:
                following, onward = _wide(graph.arc_phones[arc]), _wide(graph.arc_targets[arc])
                if following == NO_PHONE:
                    continue
                columns = (~following - 2, onward, base)
                target = _vertex(vertices, signatures, table, counts, _mix(*columns), columns)
                word, cost, right = graph.arc_words[arc], graph.arc_costs[arc], following // POSITIONS
            items[size, 0], items[size, 1], items[size, 2], item_costs[size] = target, word, -1, cost
            if phone != NO_PHONE:
                for step in range(num_steps):
                    items[size, 3 + step] = senone_of(tree, left, phone, right, step)
            size += 1

        for step in range(num_steps - 1 if phone != NO_PHONE else -1, -1, -1):
            num_groups = 0
            for leader in range(size):
                if items[leader, 2] >= 0:
                    continue
                pushed = np.inf
                for item in range(leader, size):
                    same = items[item, 2] < 0
                    for earlier in range(step + 1):
                        same = same and items[item, 3 + earlier] == items[leader, 3 + earlier]
                    if same:
                        items[item, 2] = leader
                        pushed = min(pushed, item_costs[item])
                columns = (phone, step, items[leader, 3 + step])
                signature, first_edge, edge = _mix(*columns), counts[2], counts[2]
                for item in range(leader, size):
                    if items[item, 2] == leader:
                        edges[edge, _TARGET], edges[edge, _WORD] = items[item, 0], items[item, 1]
                        costs[edge] = item_costs[item] - pushed
                        signature += _mix(items[item, 0], items[item, 1], _wide(costs[edge] * 65536))
                        edge += 1
                known = counts[1]
                vertex = _vertex(vertices, signatures, table, counts, signature, columns)
                if vertex == known:
                    vertices[vertex, _FIRST_EDGE], vertices[vertex, _END_EDGE], counts[2] = first_edge, edge, edge
                # The group takes the place of an item that has been used.
                for earlier in range(step):
                    items[num_groups, 3 + earlier] = items[leader, 3 + earlier]
                items[num_groups, 0], items[num_groups, 1], item_costs[num_groups] = vertex, EPSILON, pushed
                num_groups += 1
            size = num_groups
            for item in range(size):
                items[item, 2] = -1

        for arc in range(first_arc, end_arc):
            if graph.arc_phones[arc] == NO_PHONE:
                columns = (~phone - 2, _wide(graph.arc_targets[arc]), left)
                items[size, 0] = _vertex(vertices, signatures, table, counts, _mix(*columns), columns)
                items[size, 1], item_costs[size] = EPSILON, graph.arc_costs[arc]
                size += 1
        vertices[context, _FIRST_EDGE], vertices[context, _END_EDGE] = counts[2], counts[2] + size
        for item in range(size):
            edges[counts[2], _TARGET], edges[counts[2], _WORD] = items[item, 0], items[item, 1]
            costs[counts[2]] = item_costs[item]
            counts[2] += 1


@numba.njit(cache=True, nogil=True)
def _remove_epsilons(
    vertices: Ints,
    edges: Ints,
    edge_costs: Floats,
    kept: Ints,
    numbers: Ints,
    final_costs: Floats,
    arc_offsets: Ints,
    targets: Ints,
    words: Ints,
    costs: Floats,
) -> None:
    """Give each kept vertex an arc to each kept vertex that it reaches through the others, as far as there is room."""
    visits, visit_costs = np.full(len(vertices), -1), np.empty(len(vertices))
    arc = 0
    stack = [(0, 0, 0.0)]
    stack.pop()
    for state in range(len(kept)):
        stack.append((_wide(kept[state]), EPSILON, 0.0))
        while stack:
            vertex, word_so_far, cost_so_far = stack.pop()
            for edge in range(vertices[vertex, _FIRST_EDGE], vertices[vertex, _END_EDGE]):
                target, cost = _wide(edges[edge, _TARGET]), cost_so_far + edge_costs[edge]
                word = max(word_so_far, edges[edge, _WORD])
                if target == _END:
                    final_costs[state] = min(final_costs[state], cost)
                elif numbers[target] >= 0:
                    if arc < len(targets):
                        targets[arc], words[arc], costs[arc] = numbers[target], word, cost
                    arc += 1
                elif visits[target] != state << 32 | word or cost < visit_costs[target]:
                    visits[target], visit_costs[target] = state << 32 | word, cost
                    stack.append((target, word, cost))
        arc_offsets[state + 1] = arc
