"""Scores to lattices, with either engine."""

import importlib.metadata
import importlib.util
import re
from collections.abc import Iterable, Iterator
from functools import cache
from pathlib import Path
from typing import Literal

from senone.arrays import Floats
from senone.errors import InputError
from senone.hmm.model import Transitions
from senone.lattice.lattice import Lattice
from senone.search.graph import Graph
from senone.search.native import BeamSearch
from senone.search.settings import SearchSettings
from senone.search.trellis import Trellis, lattice_of

# k2 pays for each frame of a batch once, whatever the batch's width. The limit is in scores, and bounds memory.
_K2_BATCH_SCORES = 20_000_000
_K2_BATCH_UTTERANCES = 64


def choose_engine(wanted: str) -> Literal["k2", "native"]:
    usable = wanted != "native" and _k2_fits_torch()
    if wanted == "k2" and not usable:
        raise InputError(
            "search.engine is k2, but k2 is not installed for this torch. `make install` sets it up; or use native."
        )
    return "k2" if usable else "native"


@cache
def _k2_fits_torch() -> bool:
    """k2 refuses any torch but the one that it was built with. Importing it to ask would take seconds."""
    spec = importlib.util.find_spec("k2")
    if not spec or not spec.origin:
        return False
    built_for = Path(spec.origin).with_name("torch_version.py").read_text(encoding="utf-8")
    torch = re.escape(importlib.metadata.version("torch").partition("+")[0])
    return bool(re.search(rf'^k2_torch_version = "{torch}[+"]', built_for, re.MULTILINE))


class LatticeSearch:
    def __init__(self, graph: Graph, transitions: Transitions, settings: SearchSettings) -> None:
        self.graph, self.transitions, self.settings = graph, transitions, settings
        self._native = BeamSearch(graph, transitions, settings.lm_weight, settings)
        self._k2 = None
        if choose_engine(settings.engine) == "k2":
            from senone.search.k2_engine import K2Search

            self._k2 = K2Search(graph, transitions, settings.lm_weight, settings)

    def lattices(self, tables: Iterable[Floats]) -> Iterator[Lattice]:
        """One lattice for each (frames, senones) table of log-likelihoods, in order."""
        batch: list[Floats] = []
        for table in tables:
            batch.append(table)
            if self._k2 is None or len(batch) == _K2_BATCH_UTTERANCES or sum(t.size for t in batch) > _K2_BATCH_SCORES:
                yield from self._search(batch)
                batch = []
        yield from self._search(batch)

    def _search(self, tables: list[Floats]) -> Iterator[Lattice]:
        spoken = [table for table in tables if len(table)]
        found: Iterator[Trellis | None] = iter(self._k2.search(spoken) if self._k2 and spoken else ())
        for table in tables:
            # k2 gives nothing for speech that is cut off within a word. The native engine gives what it has.
            trellis = (next(found, None) if len(table) else None) or self._native.search(table)[0]
            settings = self.settings
            yield lattice_of(trellis, self.graph, self.transitions, table, settings.lm_weight, settings.lattice_beam)
