"""The passes of CRF training over one shard."""

from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from senone.crf.likelihood import Labelled
from senone.sums import Sums
from storage.alignments import read_alignment
from storage.features import read_features
from tasks.shards.memory import remember


class Part(NamedTuple):
    posteriors: Path
    alignment: Path
    share: float  # Of its utterances, that are trained on.
    stage: str  # That of the posteriors. CRFs on the same ones share a copy in memory.
    digest: str  # Of the two artifacts.


def over_part(part: Part, gather: Callable[..., Sums], *arguments: Any) -> Sums:
    speech = remember((part.stage, part.posteriors.name), (part.digest, part.share), lambda: _read(part))
    return gather(speech, *arguments)


def _read(part: Part) -> Labelled:
    utterances, alignment = read_features(part.posteriors).frames, read_alignment(part.alignment)
    alignment = alignment.keeping(np.diff(np.ceil(np.arange(len(utterances) + 1) * part.share)) > 0)
    kept = [utterances[index] for index in np.flatnonzero(alignment.aligned)]
    return Labelled.of(np.concatenate([utterances[0][:0], *kept]), alignment)
