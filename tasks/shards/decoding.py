"""Decoding a shard."""

import time
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

from senone.acoustic import AcousticModel
from senone.corpus.sharding import speaker_groups
from senone.decoder import Decoder
from senone.files import replacing
from senone.long_decoding import LongDecoder
from senone.model import GRAPH_FILE
from senone.search.graph import Graph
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
    graph = load_record(Graph, parts.graph / GRAPH_FILE)
    return LongDecoder(Decoder(AcousticModel.load(parts.acoustic), graph, parts.settings))


def decode_shard(features: Path, output: Path, parts: Parts) -> float:
    """Write the lattices, and return the seconds that finding them took."""
    shard, decoder = read_features(features), _decoder(parts)
    started = time.perf_counter()
    speakers = [(bool(shard.speakers[group.start]), shard.frames[group]) for group in speaker_groups(shard.speakers)]
    lattices = dict(zip(shard.ids, decoder.lattices(speakers), strict=True))
    seconds = time.perf_counter() - started
    with replacing(output / features.name) as path:
        write_lattices(path, lattices)
    return seconds
