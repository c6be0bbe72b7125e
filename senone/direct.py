"""Models that go from frames to words directly, with no HMMs, graph or senone scores."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple, Protocol

import numpy as np

from senone.arrays import Floats, Ints, offsets_of
from senone.front_end import FrontEnd
from senone.language.acceptor import EPSILON
from senone.language.vocabulary import Vocabulary
from senone.lattice.lattice import Lattice
from senone.long_decoding import SpeakerDecoder
from senone.plotting import Picture


class DirectModel(Protocol):
    @property
    def front_end(self) -> FrontEnd: ...

    @property
    def num_parameters(self) -> int: ...

    def save(self, folder: Path) -> None: ...

    def decoder(self, vocabulary: Vocabulary, continuous: bool) -> SpeakerDecoder:
        """For one thread. If `continuous`, it gets pieces of a long recording, where one sentence follows another."""

    def picture(self, raw: Floats, vocabulary: Vocabulary) -> Picture:
        """How the words that it finds line up with one utterance's raw frames."""


class Hypothesis(NamedTuple):
    """One reading of an utterance. Its costs combine as `Weights` says, with weights that are chosen on dev."""

    words: Sequence[int]  # Ids in the vocabulary's word table.
    acoustic_cost: float = 0.0
    graph_cost: float = 0.0
    spans: Sequence[tuple[int, int]] | None = None  # Each word's first frame and end, if the model has times.


def lattice_from(hypotheses: Sequence[Hypothesis], num_frames: int) -> Lattice:
    """A path for each hypothesis. With none, nothing was recognised."""
    if not hypotheses:
        no_ids, no_costs = np.zeros(0, np.int64), np.zeros(0)
        return _word_lattice(np.zeros(1, np.int64), no_ids, no_ids, no_ids, no_costs, no_costs)
    frames, arcs = [0], []
    for each in hypotheses:
        node, costs = 0, (each.acoustic_cost, each.graph_cost)
        for word, span in zip(each.words, each.spans or [(0, 0)] * len(each.words), strict=True):
            for label, frame in zip((EPSILON, word), span, strict=True):
                if label != EPSILON or frame > frames[node]:
                    arcs.append((node, len(frames), label, *costs))
                    node, costs = len(frames), (0, 0)
                    frames.append(frame)
        arcs.append((node, -1, EPSILON, *costs))
    sources, targets, words, acoustic, graph = np.array(arcs).T
    return _word_lattice(np.array([*frames, num_frames]), sources, targets % (len(frames) + 1), words, acoustic, graph)


def _word_lattice(
    node_frames: Ints, sources: Ints, targets: Ints, words: Ints, acoustic_costs: Floats, graph_costs: Floats
) -> Lattice:
    """A lattice without phones, with its nodes and arcs put in order. Nodes of one frame must be in order already."""
    order = np.argsort(node_frames, kind="stable")
    places = np.argsort(order).astype(np.int32)
    sources, targets = places[sources.astype(np.int64)], places[targets.astype(np.int64)]
    arcs, no_phones = np.argsort(sources, kind="stable"), np.zeros(0, dtype=np.int32)
    return Lattice(
        node_frames[order].astype(np.int32),
        sources[arcs],
        targets[arcs],
        words[arcs].astype(np.int32),
        acoustic_costs[arcs].astype(np.float32),
        graph_costs[arcs].astype(np.float32),
        offsets_of(np.zeros(len(arcs), dtype=np.int64)),
        no_phones,
        no_phones,
    )
