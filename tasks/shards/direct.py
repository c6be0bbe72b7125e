"""Decoding a shard with a direct model."""

from functools import lru_cache, partial
from pathlib import Path

from senone.direct_models import load_direct
from senone.language.vocabulary import Vocabulary
from senone.long_decoding import LongDecoder
from senone.model import DirectKind
from tasks.shards.decoding import decode_with


@lru_cache(maxsize=1)
def _decoder(kind: DirectKind, folder: Path, vocabulary: Path, digest: str) -> LongDecoder:
    model = load_direct(kind, folder)
    return LongDecoder(model.front_end, partial(model.decoder, Vocabulary.load(vocabulary)))


def decode_shard(features: Path, output: Path, kind: DirectKind, model: Path, vocabulary: Path, digest: str) -> float:
    """`digest` is that of the two folders."""
    return decode_with(_decoder(kind, model, vocabulary, digest), features, output)
