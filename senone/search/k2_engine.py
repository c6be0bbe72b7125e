"""The k2 engine: the graph as a k2 FSA, intersected with the scores under a beam."""

from collections.abc import Sequence
from typing import Any

import k2
import numpy as np
import torch

from senone.arrays import Floats, offsets_of, rows_of
from senone.hmm.model import Transitions
from senone.search.graph import Graph
from senone.search.settings import Beams
from senone.search.trellis import Trellis

_MOST_ACTIVE = 100_000  # k2 sizes a table by this limit, however few states there are.


class K2Search:
    def __init__(self, graph: Graph, transitions: Transitions, lm_weight: float, beams: Beams) -> None:
        self.beams, self._scale = beams, 1 / lm_weight
        self._fsa = k2.create_fsa_vec([as_fsa(graph, transitions.scaled(self._scale))])

    def search(self, tables: Sequence[Floats]) -> list[Trellis | None]:
        """A trellis for each (frames, senones) table, or None if no path reached a final state."""
        order = np.argsort([-len(table) for table in tables], kind="stable")  # k2 wants the longest first.
        lengths = np.array([len(tables[index]) for index in order])
        starts = offsets_of(lengths)[:-1]
        scores = np.concatenate([tables[index] for index in order])
        scores *= np.float32(self._scale)
        segments = np.column_stack([np.zeros_like(starts), starts, lengths]).astype(np.int32)
        dense = k2.DenseFsaVec(torch.from_numpy(scores)[None], torch.from_numpy(segments))
        beams = self.beams
        most = min(max(beams.max_active, 2), _MOST_ACTIVE)
        least = min(beams.min_active, most - 1)  # k2 aborts unless it is lower.
        lattices = k2.intersect_dense_pruned(self._fsa, dense, beams.beam, max(beams.lattice_beam, 0.01), least, most)
        arcs, steps = lattices.arcs.values().numpy(), lattices.steps.numpy()
        bounds = lattices.arcs.row_splits(2).numpy()[lattices.arcs.row_splits(1).numpy()]
        trellises: list[Trellis | None] = [None] * len(tables)
        for index, start, end in zip(order, bounds[:-1], bounds[1:], strict=True):
            inner = start + np.flatnonzero(arcs[start:end, 2] >= 0)
            if 0 < len(inner) < end - start:
                trellises[index] = Trellis(arcs[inner, 0], arcs[inner, 1], steps[inner])
        return trellises


def as_fsa(graph: Graph, transitions: Transitions) -> k2.Fsa:
    """Labels are senones. The attribute `steps` is each arc's step, as a trellis has it."""
    num_states = len(graph.final_costs)
    sources = rows_of(graph.arc_offsets)
    loops, finals = np.flatnonzero(graph.state_phones >= 0), np.flatnonzero(np.isfinite(graph.final_costs))
    senones = graph.state_senones
    leave = np.where(graph.state_phones >= 0, transitions.leave[senones], 0)
    kinds: list[tuple[Any, ...]] = [
        (loops, loops, senones[loops], transitions.stay[senones[loops]], ~loops),
        (sources, graph.arc_targets, graph.arc_senones, graph.arc_costs + leave[sources], np.arange(len(sources))),
        (finals, num_states, -1, graph.final_costs[finals] + leave[finals], 0),
    ]
    order = np.argsort(np.concatenate([kind[0] for kind in kinds]), kind="stable")

    def column(index: int, dtype: type) -> np.ndarray:
        return np.concatenate([np.broadcast_to(kind[index], len(kind[0])).astype(dtype) for kind in kinds])[order]

    scores = (-column(3, np.float32)).view(np.int32)
    fsa = k2.Fsa(
        torch.from_numpy(np.column_stack([column(0, np.int32), column(1, np.int32), column(2, np.int32), scores]))
    )
    fsa.steps = torch.from_numpy(column(4, np.int32))
    return fsa
