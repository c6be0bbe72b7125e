"""Decoding a shard."""

import time
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

from senone.acoustic import AcousticModel
from senone.corpus.sharding import speaker_groups
from senone.decoder import Decoder
from senone.long_decoding import LongDecoder
from senone.model import GRAPH_FILE
from senone.search.graph import Graph
from senone.search.loops import repeat_sentences
from senone.search.settings import SearchSettings
from senone.tensors import load_record
from storage.features import read_features
from storage.lattices import write_lattices


class Parts(NamedTuple):
    """What a decoder is made of."""

    acoustic: Path
    graph: Path
    settings: SearchSettings
    digest: str  # Of the two folders.


@lru_cache(maxsize=1)
def _decoder(parts: Parts) -> LongDecoder:
    graph, model = load_record(Graph, parts.graph / GRAPH_FILE), AcousticModel.load(parts.acoustic)
    return LongDecoder(
        model.front_end, lambda repeats: Decoder(model, repeat_sentences(graph) if repeats else graph, parts.settings)
    )


def decode_shard(features: Path, output: Path, parts: Parts) -> float:
    return decode_with(_decoder(parts), features, output)


def decode_with(decoder: LongDecoder, features: Path, output: Path) -> float:
    """Write the lattices, and return the seconds that finding them took."""
    shard = read_features(features)
    decoder.decoder(False)  # Building it is no part of the search.
    started = time.perf_counter()
    speakers = [(bool(shard.speakers[group.start]), shard.frames[group]) for group in speaker_groups(shard.speakers)]
    lattices = dict(zip(shard.ids, decoder.lattices(speakers), strict=True))
    seconds = time.perf_counter() - started
    write_lattices(output / features.name, lattices)
    return seconds
