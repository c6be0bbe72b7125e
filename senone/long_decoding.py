"""Decoding utterances of any length to one lattice each, in memory that the search of a short one bounds."""

from collections.abc import Iterator, Sequence
from functools import cached_property
from itertools import groupby, islice

import numpy as np

from senone.arrays import Floats, offsets_of
from senone.decoder import Decoder
from senone.features.spectral import FeatureExtractor
from senone.lattice.lattice import Lattice
from senone.search.loops import repeat_sentences
from senone.transcription.pauses import cut_at_pauses, is_long
from senone.transcription.room_tone import RoomTone

Speaker = tuple[bool, Sequence[Floats]]  # Whether the corpus names one, and the raw (frames, dimension) utterances.


class LongDecoder:
    """Cuts long utterances at pauses as `Recognizer` does, and joins the lattices of their pieces."""

    def __init__(self, decoder: Decoder) -> None:
        self._decoder, self._front_end = decoder, decoder.model.front_end
        self._features = self._front_end.settings.features

    def lattices(self, speakers: Sequence[Speaker]) -> Iterator[Lattice]:
        for any_long, run in groupby(speakers, lambda each: any(is_long(raw, self._features) for raw in each[1])):
            if any_long:
                for named, utterances in run:
                    yield from self._in_pieces(utterances, named)
            else:
                yield from self._decoder.lattices(utterances for _, utterances in run)

    @cached_property
    def _continuous(self) -> Decoder:
        return Decoder(self._decoder.model, repeat_sentences(self._decoder.graph), self._decoder.settings)

    def _in_pieces(self, utterances: Sequence[Floats], one_speaker: bool) -> Iterator[Lattice]:
        tone = RoomTone(self._front_end, FeatureExtractor(self._features, self._front_end.settings.sample_rate))
        cuts = [cut_at_pauses(raw, self._features) for raw in utterances]
        pieces = [
            tone.fill(raw[cut]) if len(own) > 1 else raw
            for raw, own in zip(utterances, cuts, strict=True)
            for cut in own
        ]
        lattices = self._continuous.lattices([pieces] if one_speaker else [[piece] for piece in pieces])
        for own in cuts:
            yield join_lattices(list(islice(lattices, len(own))), [cut.start for cut in own])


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
