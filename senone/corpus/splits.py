"""Derives the splits that a corpus lacks, from stable hashes, so that a growing corpus moves nobody."""

import hashlib
from collections.abc import Callable, Mapping, Sequence

from senone.corpus.records import Utterance

MIN_GROUPS = 10  # With fewer speakers, holding two out costs too much; the same goes for recordings.


def hold_out(pool: Sequence[Utterance], shares: Mapping[str, float]) -> dict[str, list[Utterance]]:
    """Divide `pool` into train and the splits in `shares`: by speaker, else by recording, else by utterance.

    The pool needs one more utterance than there are shares.
    """
    for group in (_speaker, _recording):
        keys = [group(utterance) for utterance in pool]
        if len(set(keys)) >= MIN_GROUPS:
            splits = _divide(pool, group, shares)
            if len(splits["train"]) >= (1 - sum(shares.values())) / 2 * len(pool):  # No one giant was held out.
                return splits
    return _divide(pool, lambda utterance: utterance.id, shares)


def _speaker(utterance: Utterance) -> str:
    return utterance.speaker or _recording(utterance)


def _recording(utterance: Utterance) -> str:
    is_whole = not utterance.start and utterance.end is None and utterance.channel is None
    return utterance.id if is_whole else utterance.audio.stem


def _divide(
    pool: Sequence[Utterance], group: Callable[[Utterance], str], shares: Mapping[str, float]
) -> dict[str, list[Utterance]]:
    """Test takes the lowest hashes and dev the highest; each takes at least one group and leaves one for the rest."""
    places = {key: _place(key) for key in set(map(group, pool))}
    free = sorted(places, key=places.__getitem__)
    held: dict[str, str] = {}
    for index, (split, share) in enumerate(sorted(shares.items())):
        inside = sum((places[key] if split == "test" else 1 - places[key]) < share for key in free)
        count = min(max(inside, 1), len(free) - len(shares) + index)
        taken, free = (free[:count], free[count:]) if split == "test" else (free[-count:], free[:-count])
        held |= dict.fromkeys(taken, split)
    splits: dict[str, list[Utterance]] = {split: [] for split in ("train", *shares)}
    for utterance in pool:
        splits[held.get(group(utterance), "train")].append(utterance)
    return splits


def _place(key: str) -> float:
    """A point in [0, 1) that depends on `key` alone."""
    return int.from_bytes(hashlib.sha256(key.encode(errors="replace")).digest()[:6]) / (1 << 48)
