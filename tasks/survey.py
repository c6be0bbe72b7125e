"""Learning about the files of an object store without bringing them to the flow's process."""

import math
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

from senone.corpus.audio import AudioInfo
from senone.corpus.checks import read_header
from storage.digests import Memo, Spread
from tasks.cluster import Cluster
from tasks.shards.files import examine_files

_BATCHES, _SMALLEST_BATCH, _LARGEST_BATCH = 256, 4, 500


def on_workers(cluster: Cluster) -> Spread:
    def spread(examine: Callable[[Path], Any], paths: list[Path]) -> list[Any]:
        size = min(max(math.ceil(len(paths) / _BATCHES), _SMALLEST_BATCH), _LARGEST_BATCH)
        batches = [paths[start : start + size] for start in range(0, len(paths), size)]
        return [each for batch in cluster.map(examine_files, batches, examine) for each in batch] if paths else []

    return spread


def remembered_headers(memo: Memo, spread: Spread, paths: list[Path]) -> dict[Path, AudioInfo | str]:
    """The header of each of these recordings that exists, or the reason why it cannot be read."""
    found = memo.recall(paths, partial(spread, read_header))
    return {path: each if isinstance(each, str) else AudioInfo(*each) for path, each in found.items()}
