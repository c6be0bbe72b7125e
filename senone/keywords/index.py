"""The index: a timed factor transducer over the lattices of many recordings (Can and Saraclar, 2011).

Weights are pushed in the log semiring, so that an arc has its probability given its source, and a state has the
probability that the true path passes it. A factor may start at any state, with that weight, and end at any. Its weight
is then the posterior probability of its words at its times. The transducer is not determinised, so it is no larger
than the lattices; its arcs are sorted by word and source, and a query is composed with it by binary search.
"""

import json
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

import numpy as np
from safetensors import SafetensorError, safe_open
from safetensors.numpy import save

from senone.arrays import Bools, Floats, Ints, ranges_of
from senone.corpus.records import Seconds
from senone.errors import InputError
from senone.files import on_disk, write_atomically
from senone.language.acceptor import EPSILON
from senone.lattice.detours import are_detours
from senone.lattice.lattice import Lattice, Weights
from senone.lattice.paths import arc_costs, best_path
from senone.lattice.posteriors import sweep

FORMAT_VERSION = 1
MAX_GAP_SECONDS = 0.5  # Between the words of a phrase, as in NIST's evaluations.

_FORMAT_KEY = "senone-index"
_NEGLIGIBLE = 1e-6

Pieces = Sequence[tuple[int, Lattice]]  # A recording's lattices, each with the frame that it starts at.


class Hit(NamedTuple):
    id: str
    start: Seconds
    end: Seconds
    score: float  # The posterior probability that the term was said here.


class _Transducer(NamedTuple):
    state_recordings: Ints  # (states,) int32
    state_frames: Ints  # (states,) int32
    state_probabilities: Floats  # (states,) float32
    arc_keys: Ints  # (arcs,) int64, sorted: word << 32 | source
    arc_targets: Ints  # (arcs,) int32
    arc_probabilities: Floats  # (arcs,) float32
    arc_on_best_path: Bools  # (arcs,)


class _Factors(NamedTuple):
    """Paths that have matched a term's first words. Each array is (factors,)."""

    starts: Ints  # Frames.
    states: Ints
    probabilities: Floats


@dataclass(frozen=True)
class Index:
    ids: tuple[str, ...]
    words: tuple[str, ...]
    seconds: Seconds  # Of all the audio.
    frame_seconds: Seconds
    transducer: _Transducer

    @classmethod
    def build(
        cls,
        recordings: Iterable[tuple[str, Pieces, Seconds]],
        words: Sequence[str],
        weights: Weights,
        frame_seconds: Seconds,
    ) -> "Index":
        """From each recording's id, lattices and length."""
        dtypes = ("i4", "i4", "f4", "i8", "i4", "f4", "?")
        parts, total, states = [_Transducer(*(np.zeros(0, dtype) for dtype in dtypes))], 0.0, 0
        ids: list[str] = []
        for id_, pieces, seconds in recordings:
            for number, (first, lattice) in enumerate(pieces, 1):
                # A piece ends in the state that starts the next, so a phrase may cross a cut.
                parts.append(_push(lattice, weights, len(ids), first, states, with_end=number == len(pieces)))
                states += len(parts[-1].state_frames)
            ids.append(id_)
            total += seconds
        columns = [np.concatenate(each).astype(t) for each, t in zip(zip(*parts, strict=True), dtypes, strict=True)]
        order = np.argsort(columns[3], kind="stable")
        transducer = _Transducer(*columns[:3], *(column[order] for column in columns[3:]))
        return cls(tuple(ids), tuple(words), total, frame_seconds, transducer)

    def save(self, path: Path) -> None:
        header = {name: getattr(self, name) for name in ("ids", "words", "seconds", "frame_seconds")}
        metadata = {_FORMAT_KEY: json.dumps({"format_version": FORMAT_VERSION, **header})}
        write_atomically(path, save(self.transducer._asdict(), metadata))

    @classmethod
    def load(cls, path: Path) -> "Index":
        try:
            with on_disk(path) as local, safe_open(local, "numpy") as file:
                header = json.loads(file.metadata()[_FORMAT_KEY])
                if header["format_version"] > FORMAT_VERSION:
                    raise InputError(f"{path} was made by a newer Senone. Upgrade, or run `senone index` again.")
                transducer = _Transducer(*map(file.get_tensor, _Transducer._fields))
            ids, words = tuple(header["ids"]), tuple(header["words"])
            return cls(ids, words, header["seconds"], header["frame_seconds"], transducer)
        except (OSError, SafetensorError, KeyError, TypeError, json.JSONDecodeError):
            raise InputError(f"{path} is not an index. `senone index MODEL AUDIO --out FILE` makes one.") from None

    @cached_property
    def word_ids(self) -> dict[str, int]:
        return {word: id_ for id_, word in enumerate(self.words) if id_ != EPSILON}

    def search(self, term: Sequence[str], best_path_only: bool = False) -> list[Hit]:
        """Where the normalised words of `term` may have been said, likeliest first."""
        if not term or not all(word in self.word_ids for word in term):
            return []
        fst, (first, *rest) = self.transducer, (self.word_ids[word] for word in term)
        arcs = np.arange(*np.searchsorted(fst.arc_keys, [first << 32, first + 1 << 32]))
        sources = np.unique(fst.arc_keys[arcs] & 0xFFFFFFFF)
        entered = _Factors(fst.state_frames[sources], sources, fst.state_probabilities[sources])
        factors = self._follow(entered, first, best_path_only)
        for word in rest:
            factors = self._follow(self._with_pauses(factors, best_path_only), word, best_path_only)
        places = np.column_stack(
            [fst.state_recordings[factors.states], factors.starts, fst.state_frames[factors.states]]
        )
        hits = [
            Hit(self.ids[recording], self._time(start), self._time(end), min(score, 1.0))
            for recording, start, end, score in _cluster(*_merge(places, factors.probabilities))
        ]
        return [hit._replace(score=1.0) for hit in hits] if best_path_only else sorted(hits, key=lambda hit: -hit.score)

    def _time(self, frame: int) -> Seconds:
        return round(frame * self.frame_seconds, 4)

    def _arcs(self, states: Ints, word: int, best_path_only: bool) -> tuple[Ints, Ints]:
        """The arcs with this word that leave the states, and the place in `states` of each one's source."""
        fst, keys = self.transducer, states.astype(np.int64) | word << 32
        firsts, ends = np.searchsorted(fst.arc_keys, keys), np.searchsorted(fst.arc_keys, keys, side="right")
        arcs, owners = ranges_of(firsts, ends - firsts), np.repeat(np.arange(len(states)), ends - firsts)
        return (
            (arcs[fst.arc_on_best_path[arcs]], owners[fst.arc_on_best_path[arcs]]) if best_path_only else (arcs, owners)
        )

    def _follow(self, factors: _Factors, word: int, best_path_only: bool) -> _Factors:
        arcs, owners = self._arcs(factors.states, word, best_path_only)
        rows = np.column_stack([factors.starts[owners], self.transducer.arc_targets[arcs]])
        rows, probabilities = _merge(rows, factors.probabilities[owners] * self.transducer.arc_probabilities[arcs])
        return _Factors(rows[:, 0], rows[:, 1], probabilities)

    def _with_pauses(self, factors: _Factors, best_path_only: bool) -> _Factors:
        """The factors, and what they become after a short silence."""
        fst, found = self.transducer, [factors]
        deadlines = fst.state_frames[factors.states] + round(MAX_GAP_SECONDS / self.frame_seconds)
        while len(factors.states):
            arcs, owners = self._arcs(factors.states, EPSILON, best_path_only)
            short = fst.state_frames[fst.arc_targets[arcs]] <= deadlines[owners]
            arcs, owners = arcs[short], owners[short]
            probabilities = factors.probabilities[owners] * fst.arc_probabilities[arcs]
            factors, deadlines = (
                _Factors(factors.starts[owners], fst.arc_targets[arcs], probabilities),
                deadlines[owners],
            )
            found.append(factors)
        return _Factors(*map(np.concatenate, zip(*found, strict=True)))


def _push(lattice: Lattice, weights: Weights, recording: int, frame: int, state: int, with_end: bool) -> _Transducer:
    """One lattice's share of the transducer, counting frames from `frame` and states from `state`."""
    costs = arc_costs(lattice, weights)
    forward, backward = sweep(lattice, costs, summed=True)
    passing = np.exp(backward[0] - forward - backward)
    onward = np.exp(backward[lattice.sources] - costs - backward[lattice.targets])
    best = np.zeros(len(costs), dtype=bool)
    best[best_path(lattice, weights)] = True
    # A phrase may reach across a pause, but not across an unknown word.
    arcs = (best | (passing[lattice.sources] * onward > _NEGLIGIBLE)) & ~are_detours(lattice)
    count = len(passing) - (not with_end)
    return _Transducer(
        np.full(count, recording, np.int32),
        lattice.node_frames[:count] + frame,
        passing[:count].astype(np.float32),
        lattice.words[arcs].astype(np.int64) << 32 | lattice.sources[arcs] + state,
        lattice.targets[arcs] + state,
        onward[arcs].astype(np.float32),
        best[arcs],
    )


def _merge(rows: Ints, probabilities: Floats) -> tuple[Ints, Floats]:
    """The distinct rows, sorted, and the sum of each one's probabilities."""
    rows, places = np.unique(rows, axis=0, return_inverse=True)
    return rows, np.bincount(places.ravel(), probabilities, len(rows)).astype(np.float64)


def _cluster(places: Ints, probabilities: Floats) -> Iterable[tuple[int, int, int, float]]:
    """Join sorted (factors, 3) rows of recording, start and end that differ only a little in their times.

    The likeliest factor takes those that share half of the shorter one's frames with it, then the next that is left.
    """
    recordings = places[:, 0].astype(np.int64) << 32
    apart = (recordings | places[:, 1])[1:] >= np.maximum.accumulate(recordings | places[:, 2])[:-1]
    cuts = np.flatnonzero(apart) + 1
    for group, shares in zip(np.split(places, cuts), np.split(probabilities, cuts), strict=True):
        while len(group):
            recording, start, end = group[shares.argmax()].tolist()
            shared = np.minimum(group[:, 2], end) - np.maximum(group[:, 1], start)
            near = 2 * shared >= np.minimum(group[:, 2] - group[:, 1], end - start)
            yield recording, start, end, float(shares[near].sum())
            group, shares = group[~near], shares[~near]
