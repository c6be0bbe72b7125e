"""The first utterances from long recordings, when there is no model yet to align them with.

A flat start needs words near their audio, and in a long recording they surely are only at its two ends. So one
Gaussian for each phone is learnt by Baum-Welch from a few seconds at one end, and the excerpt grows inward as the
phones become known. This either locks on, and the phones then differ far more than those of a wrong text would, or it
is tried again with some audio or some words skipped, as for an introduction. The result need only be good enough to
train a model that can cut the whole.
"""

from collections.abc import Iterator, Sequence
from itertools import islice, pairwise
from typing import NamedTuple

import numpy as np

from senone.alignment.baum_welch import BAND, Chain, Posteriors, posteriors
from senone.alignment.excerpts import PAUSE, Excerpt
from senone.arrays import Floats, Ints

_FIRST_STEPS, _TRIAL_STEPS = 500, 2400  # About 12 s, and a minute.
_GROWTH, _LAST_ITERATIONS = 1.2, 3
_SKIP_STEPS, _SKIP_STATES, _SKIPS = 60, 40, 40  # Trials reach a minute into the audio or the words.
_MAX_TRIALS, _ENOUGH_LOCKED = 400, 4
_LOCKED = 2  # Times the contrast that wrong words give.
_BLOCK_STEPS = 100
_PRIOR_STEPS, _COVARIANCE_PRIOR_STEPS = 8, 50
_SCALE = 0.3  # Neighbouring steps are far from independent.
_PAUSE_EVIDENCE, _MAX_EVIDENCE = 2.0, 8.0
_SURE = 0.6  # The posterior of a pause between two words at which to cut.
_SHORTEST_FRAMES, _LONGEST_FRAMES = 200, 3000


class Seed(NamedTuple):
    frames: slice
    words: slice


def find_seeds(excerpts: Sequence[Excerpt], num_phones: int) -> list[list[Seed]]:
    """For each excerpt, the stretches between pauses whose words are probably these. None where it never locks on."""
    chance = [max(_try(wrong, num_phones)[0] for wrong in _with_wrong_words(each)) for each in excerpts]
    locked: dict[int, tuple[Excerpt, Floats]] = {}
    for index, trial in islice(_trials(excerpts, locked), _MAX_TRIALS):
        contrast, occupancy = _try(trial, num_phones)
        if contrast > _LOCKED * chance[index]:
            locked[index] = trial, occupancy
    seeds: list[list[Seed]] = [[] for _ in excerpts]
    if locked:
        chosen, occupancies = zip(*locked.values(), strict=True)
        found = _grow(chosen, occupancies, _TRIAL_STEPS, max(len(each.steps) for each in chosen), 3 * BAND)
        for index, excerpt, (_, best, sureness) in zip(locked, chosen, found, strict=True):
            seeds[index] = _seeds(excerpt, best, sureness)
    return seeds


def _trials(excerpts: Sequence[Excerpt], locked: dict) -> Iterator[tuple[int, Excerpt]]:
    """Ever further into the excerpts that are not yet `locked`."""
    for skips in range(_SKIPS):
        for steps, states in sorted({(skips * _SKIP_STEPS, 0), (0, skips * _SKIP_STATES)}):
            for index, each in enumerate(excerpts):
                if index not in locked and 2 * steps <= len(each.steps) and 2 * states <= len(each.words_before):
                    yield index, each.skipping(steps, states)
        if len(locked) >= _ENOUGH_LOCKED:
            return


def _with_wrong_words(excerpt: Excerpt) -> Iterator[Excerpt]:
    """Real words, because their repeats give any audio more contrast than random phones would."""
    chain = excerpt.chain
    yield excerpt._replace(chain=Chain._make(np.roll(column, len(column) // 2) for column in chain))
    spoken, backward = chain.phones != PAUSE, chain.phones.copy()
    backward[spoken] = chain.phones[spoken][::-1]
    yield excerpt._replace(chain=chain._replace(phones=backward))


def _try(excerpt: Excerpt, num_phones: int) -> tuple[float, Floats]:
    """The contrast of the phones that a flat start finds at the start of an excerpt, and their occupancy."""
    nothing, length = np.zeros((0, num_phones), dtype=np.float32), min(_TRIAL_STEPS, len(excerpt.steps))
    (found,) = _grow([excerpt], [nothing], _FIRST_STEPS, length)
    return _Phones([excerpt], [found.occupancy]).contrast, found.occupancy


def _grow(
    excerpts: Sequence[Excerpt], occupancies: Sequence[Floats], first: int, last: int, band: int = BAND
) -> list[Posteriors]:
    """Baum-Welch on ever more steps of each excerpt."""
    growing = np.ceil(np.log(max(last / first, 1)) / np.log(_GROWTH))
    for length in np.minimum(first * _GROWTH ** np.arange(growing + _LAST_ITERATIONS + 1), last).astype(int).tolist():
        phones = _Phones(excerpts, occupancies)
        found = [posteriors(each.chain, phones.likelihoods(index, length), band) for index, each in enumerate(excerpts)]
        occupancies = [each.occupancy for each in found]
    return found


class _Phones:
    """A Gaussian for each phone, all with one covariance.

    Each block of steps is scored by what the other blocks have taught. Otherwise any alignment would confirm itself.
    """

    def __init__(self, excerpts: Sequence[Excerpt], occupancies: Sequence[Floats]) -> None:
        self._excerpts, self._own = excerpts, []  # (blocks, phones, D + 1) sums of steps, and their counts
        scatter = _COVARIANCE_PRIOR_STEPS * np.eye(excerpts[0].steps.shape[1])
        for excerpt, occupancy in zip(excerpts, occupancies, strict=True):
            steps = excerpt.steps[: len(occupancy)]
            extended = np.column_stack([steps, ~excerpt.pauses[: len(steps)]])
            self._own.append(_blocks(occupancy).transpose(0, 2, 1) @ _blocks(extended))
            scatter += steps.T @ steps
        self._total: Floats = np.concatenate(self._own).sum(axis=0)
        within = scatter - _means(self._total).T @ self._total[:, :-1]
        self._precision = np.linalg.inv(within / (self._total[:, -1].sum() + _COVARIANCE_PRIOR_STEPS))
        self.contrast = float(np.linalg.slogdet(scatter)[1] - np.linalg.slogdet(within)[1])

    def likelihoods(self, index: int, length: int) -> Floats:
        """(steps, phones) for the first `length` steps of an excerpt, up to a factor a row."""
        excerpt, own = self._excerpts[index], self._own[index]
        blocks, pauses = _blocks(excerpt.steps[:length]), excerpt.pauses[:length]
        means = _means(self._total - np.pad(own, ((0, len(blocks) - len(own)), (0, 0), (0, 0))))
        weights = means @ self._precision
        table = blocks @ weights.transpose(0, 2, 1) - (weights * means).sum(axis=2)[:, None] / 2
        table = _SCALE * table.reshape(-1, len(self._total))[: len(pauses)]
        table[pauses] = -_PAUSE_EVIDENCE * (np.arange(len(self._total)) != PAUSE)
        return np.exp((table - table.max(axis=1, keepdims=True)).clip(-_MAX_EVIDENCE), dtype=np.float32)


def _blocks(rows: Floats) -> Floats:
    """(T, N) to (blocks, steps, N), padded with zeros."""
    return np.pad(rows, ((0, -len(rows) % _BLOCK_STEPS), (0, 0))).reshape(-1, _BLOCK_STEPS, rows.shape[1])


def _means(sums: Floats) -> Floats:
    return sums[..., :-1] / (sums[..., -1:] + _PRIOR_STEPS)


def _seeds(excerpt: Excerpt, best: Ints, sureness: Floats) -> list[Seed]:
    sure = np.flatnonzero(excerpt.pauses & (excerpt.chain.phones[best] == PAUSE) & (sureness > _SURE))
    _, firsts = np.unique(excerpt.words_before[best[sure]], return_index=True)
    chosen = sure[firsts]
    cuts: list[tuple[int, int]] = []
    for frame, word in sorted(
        zip(excerpt.frames[chosen].tolist(), excerpt.words_before[best[chosen]].tolist(), strict=True)
    ):
        if not cuts or frame - cuts[-1][0] >= _SHORTEST_FRAMES:
            cuts.append((frame, word))
    return [
        Seed(slice(start, end), slice(first, last))
        for (start, first), (end, last) in pairwise(cuts)
        if end - start <= _LONGEST_FRAMES and first < last
    ]
