"""Decoding utterances of any length to one lattice each, in memory that the search of a short one bounds."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cache, cached_property, partial
from itertools import chain, groupby
from typing import Protocol

import numpy as np

from senone.arrays import Floats, offsets_of
from senone.features.pauses import cut_at_pauses, is_long
from senone.features.settings import FeatureSettings
from senone.features.spectral import FeatureExtractor
from senone.front_end import FrontEnd
from senone.lattice.lattice import Lattice
from senone.room_tone import RoomTone

Speaker = tuple[bool, Sequence[Floats]]  # Whether the corpus names one, and the raw (frames, dimension) utterances.
Piece = tuple[Floats, bool]  # Raw frames, and whether they were cut from a longer recording.


class SpeakerDecoder(Protocol):
    def lattices(self, speakers: Iterable[Sequence[Floats]]) -> Iterator[Lattice]:
        """One lattice for each of each speaker's raw (frames, dimension) utterances, in order."""


class LongDecoder:
    """`make_decoder(continuous)` is called once at most for whole utterances, and once for pieces of long ones."""

    def __init__(self, front_end: FrontEnd, make_decoder: Callable[[bool], SpeakerDecoder]) -> None:
        self._front_end, self._features = front_end, front_end.settings.features
        self.decoder = cache(make_decoder)

    def lattices(self, speakers: Sequence[Speaker]) -> Iterator[Lattice]:
        """One for each utterance. Those of a long one's pieces are joined."""
        for any_long, run in groupby(speakers, lambda each: any(is_long(raw, self._features) for raw in each[1])):
            if any_long:
                for named, utterances in run:
                    for pieces in in_pieces(partial(map, self.search), utterances, self._features, named):
                        yield join_lattices([lattice for _, lattice in pieces], [start for start, _ in pieces])
            else:
                yield from self.decoder(False).lattices(utterances for _, utterances in run)

    def search(self, speaker: Sequence[Piece]) -> list[Lattice]:
        raw = [self._room_tone.fill(frames) if is_cut else frames for frames, is_cut in speaker]
        return list(self.decoder(any(is_cut for _, is_cut in speaker)).lattices([raw]))

    @cached_property
    def _room_tone(self) -> RoomTone:
        return RoomTone(self._front_end, FeatureExtractor(self._features, self._front_end.settings.sample_rate))


def in_pieces(
    search: Callable[[list[list[Piece]]], Iterable[list[Lattice]]],
    utterances: Sequence[Floats],
    settings: FeatureSettings,
    one_speaker: bool,
) -> list[list[tuple[int, Lattice]]]:
    """Each utterance's lattices, with the frames that they start at. `search` gets the pieces, grouped by speaker."""
    cuts = [cut_at_pauses(raw, settings) for raw in utterances]
    pieces = [(raw[cut], len(own) > 1) for raw, own in zip(utterances, cuts, strict=True) for cut in own]
    lattices = chain.from_iterable(search([pieces] if one_speaker and pieces else [[piece] for piece in pieces]))
    return [[(cut.start, next(lattices)) for cut in own] for own in cuts]


def join_lattices(lattices: Sequence[Lattice], starts: Sequence[int]) -> Lattice:
    """One after the other, each from its frame in `starts`. The end of one is the start of the next."""
    firsts = offsets_of([len(each.node_frames) - 1 for each in lattices])

    def joined(field: str, shifts: Sequence[int] | None = None, end: int | None = None) -> np.ndarray:
        columns = [getattr(each, field)[:end] for each in lattices]
        shifted = [column + shift for column, shift in zip(columns, shifts or [0] * len(columns), strict=False)]
        return np.concatenate(shifted).astype(columns[0].dtype)

    phone_firsts = offsets_of([len(each.phones) for each in lattices])
    return Lattice(
        np.append(joined("node_frames", starts, -1), starts[-1] + lattices[-1].node_frames[-1]).astype(np.int32),
        joined("sources", firsts.tolist()),
        joined("targets", firsts.tolist()),
        joined("words"),
        joined("acoustic_costs"),
        joined("graph_costs"),
        np.append(joined("phone_offsets", phone_firsts.tolist(), -1), phone_firsts[-1]),
        joined("phones"),
        joined("phone_frames", starts),
    )
