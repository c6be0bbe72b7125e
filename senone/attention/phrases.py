"""Training speech, cut at its pauses and strung together anew in each epoch.

A generator that met the same few sentences every time would learn them by heart, and not learn to listen.
"""

from collections.abc import Iterable, Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from senone.arrays import Bools, Floats, Ints, offsets_of
from senone.attention.symbols import END, PARTS, PAUSE, symbols_of
from senone.hmm.phones import FIRST, POSITIONS, SILENCE
from senone.neural.examples import Example

IGNORED = -100  # By torch's losses.

_PAUSE_FRAMES = 10  # A shorter silence may be the closure of a stop.
_MARGIN_FRAMES = 100  # The most silence that a phrase keeps on either side.
_NEIGHBOURS = 20  # Pieces are joined to those about this near in the corpus, which are mostly the same speaker's.


class Phrase(NamedTuple):
    frames: Floats  # (frames, dim)
    symbols: Ints  # (symbols,)
    spans: Ints  # (symbols, 2) each one's first frame and end
    opens: bool  # Whether its utterance begins with it.


Piece = list[Phrase]


class Batch(NamedTuple):
    frames: Floats  # (rows, positions * subsampling, dim)
    lengths: Ints  # (rows,) positions
    classes: Ints  # (positions, rows), or IGNORED
    symbols: Ints  # (steps, rows): each row ends with END, and is padded with it
    real: Bools  # (steps, rows)
    spans: Ints  # (steps, rows, 2) each symbol's first position and end


def cut_phrases(example: Example, longest: int) -> Iterator[Phrase]:
    """Of an example with one run a phone. Speech that has no pause for `longest` frames is cut between words."""
    bounds, spoken = offsets_of(example.durations), example.senones != SILENCE
    phones, starts, ends = example.senones[spoken], bounds[:-1][spoken], bounds[1:][spoken]
    if not len(phones):
        return
    cuts = [0]
    for word, following in pairwise([*np.flatnonzero(phones % POSITIONS <= FIRST)[1:], len(phones)]):
        if starts[word] - ends[word - 1] >= _PAUSE_FRAMES or ends[following - 1] - starts[cuts[-1]] > longest:
            cuts.append(word)
    seams = np.concatenate([[0], (ends[:-1] + starts[1:]) // 2, bounds[-1:]])
    for first, end in pairwise([*cuts, len(phones)]):
        since, until = (
            max(seams[first], starts[first] - _MARGIN_FRAMES),
            min(seams[end], ends[end - 1] + _MARGIN_FRAMES),
        )
        if until > since:
            spans = np.column_stack([starts[first:end], ends[first:end]]) - since
            yield Phrase(example.frames[since:until], symbols_of(phones[first:end]), spans, first == 0)


def string_phrases(phrases: Sequence[Phrase], mixing: float, longest: int, random: np.random.Generator) -> list[Piece]:
    """Every phrase once. Without `mixing`, the pieces are the utterances, as far as they are not too long."""
    stays = (random.random(len(phrases)) >= mixing) & ~np.array([each.opens for each in phrases])
    pieces = _joined(([each] for each in phrases), stays, longest)
    order = np.argsort(np.arange(len(pieces)) + _NEIGHBOURS * random.random(len(pieces)))
    return _joined((pieces[index] for index in order), random.random(len(pieces)) < mixing, longest)


def _joined(pieces: Iterable[Piece], joins: Bools, longest: int) -> list[Piece]:
    result: list[Piece] = []
    for piece, wanted in zip(pieces, joins, strict=True):
        if wanted and result and count_frames(result[-1]) + count_frames(piece) <= longest:
            result[-1] += piece
        else:
            result.append(piece)
    return result


def count_frames(phrases: Iterable[Phrase]) -> int:
    return sum(len(each.frames) for each in phrases)


def group_by_length(lengths: Floats | Ints, count: int) -> list[Ints]:
    """`count` groups of indices, each of like lengths and with about the same total. None is empty."""
    order = np.argsort(lengths, kind="stable")
    totals = np.cumsum(lengths[order])
    bounds = np.searchsorted(totals - lengths[order] / 2, np.linspace(0, totals[-1], count + 1))
    return [order[min(first, len(order) - 1) : max(end, first + 1)] for first, end in pairwise(bounds)]


def make_batch(pieces: Sequence[Piece], rates: Floats, subsampling: int) -> Batch:
    """Each piece is spoken at its own rate, by skipping or repeating frames. Its last frame fills the row."""
    strides = rates * subsampling  # Frames of the piece for each position.
    lengths = np.ceil([count_frames(piece) for piece in pieces] / strides).astype(np.int64)
    rows, positions = len(pieces), int(lengths.max())
    steps = 1 + max(sum(len(each.symbols) for each in piece) for piece in pieces)
    frames = np.empty((rows, positions * subsampling, pieces[0][0].frames.shape[1]), np.float32)
    classes, symbols = np.full((positions, rows), IGNORED), np.full((steps, rows), END)
    real, spans = np.zeros((steps, rows), bool), np.empty((steps, rows, 2), np.int64)
    for row, (piece, length) in enumerate(zip(pieces, lengths, strict=True)):
        times = (rates[row] * np.arange(frames.shape[1])).astype(np.int64)
        frames[row] = np.concatenate([each.frames for each in piece]).take(times, axis=0, mode="clip")
        shifts = offsets_of([len(each.frames) for each in piece])
        said = np.concatenate([each.symbols for each in piece])
        starts, ends = (
            np.concatenate([each.spans + at for each, at in zip(piece, shifts, strict=False)]).T / strides[row]
        )
        symbols[: len(said), row], real[: len(said) + 1, row] = said, True
        spans[:, row] = length, length + 1
        spans[: len(said), row] = np.column_stack([starts, np.maximum(np.ceil(ends), starts + 1)])
        centres = np.arange(length) + 0.5
        owners = np.searchsorted(ends, centres, side="right").clip(max=len(said) - 1)
        shares = (centres - starts[owners]) / np.maximum(ends - starts, 1e-6)[owners]
        within = PARTS * (said[owners] >> 1) + np.floor(PARTS * shares)
        classes[:length, row] = np.where((shares >= 0) & (shares < 1), within, PAUSE)
    return Batch(frames, lengths, classes, symbols, real, spans)
