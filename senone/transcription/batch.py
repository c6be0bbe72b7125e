"""Many recordings on many cores. The kernels release the GIL, so threads serve, and share one model."""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

from senone.cores import available_cores
from senone.corpus.checks import Headers
from senone.corpus.records import Utterance
from senone.corpus.sharding import plan_shards, speaker_groups
from senone.errors import InputError
from senone.features.recordings import Recording, read_recording
from senone.features.spectral import FeatureExtractor

Item = TypeVar("Item")
Result = TypeVar("Result")
_MAX_DEFAULT_WORKERS = 8  # More threads would mostly wait for the GIL.


def default_workers() -> int:
    return min(available_cores(), _MAX_DEFAULT_WORKERS)


def in_threads(function: Callable[[Item], Result], items: Sequence[Item], workers: int) -> Iterator[Result]:
    """`map`, on up to `workers` threads."""
    if min(workers, len(items)) <= 1:
        yield from map(function, items)
        return
    pool = ThreadPoolExecutor(workers)
    try:
        yield from pool.map(function, items)
    finally:
        pool.shutdown(wait=False, cancel_futures=True)


def by_speaker(
    work: Callable[[list[Utterance], list[Recording], int], Sequence[Result | InputError]],
    utterances: Sequence[Utterance],
    extractor: FeatureExtractor,
    workers: int,
) -> Iterator[tuple[Utterance, Result | InputError]]:
    """Each utterance in order, with its result or the reason why it has none.

    `work` gets one speaker's readable utterances, their recordings, and the number of threads that it may use.
    """
    groups = _groups(utterances)

    def run(group: list[int]) -> dict[int, Result | InputError]:
        results: dict[int, Result | InputError] = {}
        recordings = {}
        for index in group:
            try:
                recordings[index] = read_recording(utterances[index], extractor)
            except InputError as error:
                results[index] = error
        if recordings:
            members, spare = [utterances[index] for index in recordings], max(workers // len(groups), 1)
            results.update(zip(recordings, work(members, list(recordings.values()), spare), strict=True))
        return results

    ready: dict[int, Result | InputError] = {}
    following = 0
    for results in in_threads(run, groups, workers):
        ready |= results
        while following in ready:
            yield utterances[following], ready.pop(following)
            following += 1


def _groups(utterances: Sequence[Utterance]) -> list[list[int]]:
    """The utterances that are adapted to together. They are training's groups, so the words are training's too."""
    speakers = [each.speaker for each in utterances]
    if not any(speakers):
        return [[index] for index in range(len(utterances))]
    shards = plan_shards(speakers, list(map(Headers().duration, utterances)))
    return sorted(shard[group] for shard in shards for group in speaker_groups([speakers[index] for index in shard]))
