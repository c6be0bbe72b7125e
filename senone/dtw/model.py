"""A model that is its templates, and recognition with it."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Literal, NamedTuple

import numpy as np

from senone.arrays import Floats, Ints, offsets_of
from senone.direct import Hypothesis, lattice_from
from senone.dtw.endpoints import speech_frames
from senone.dtw.kernels import FrameTable, prepared
from senone.dtw.one_pass import Found, OnePass
from senone.dtw.sentences import connects_words, with_words
from senone.dtw.settings import DtwSettings, Warping
from senone.dtw.templates import evenly
from senone.dtw.warping import TemplateBank, warp
from senone.errors import InputError
from senone.files import write_atomically
from senone.front_end import FrontEnd
from senone.language.vocabulary import Vocabulary
from senone.lattice.lattice import Lattice
from senone.plotting import Picture
from senone.settings import Settings
from senone.tensors import load_record, save_record

_UNIT_FRAMES = 256  # Whose mean distance from each other is the unit of costs.


class Templates(NamedTuple):
    frames: Floats  # (frames, D) float32: the templates, end to end
    offsets: Ints  # (templates + 1,)
    silence: Floats  # (frames, D) float32: any of these may match any frame of a pause


class _Description(Settings):
    format_version: Literal[1] = 1
    settings: DtwSettings
    trims: bool
    words: tuple[str, ...]


class Heard(NamedTuple):
    frames: Floats  # (frames, D) as they are matched
    places: Ints  # (frames,) the raw frame that each one is


def hear(front_end: FrontEnd, speaker: Sequence[Floats], trims: bool) -> list[Heard]:
    """One speaker's raw utterances. If it `trims`, their pauses go first, so that they do not move the mean."""
    features = front_end.settings.features
    places = [speech_frames(raw, features) if trims else np.arange(len(raw)) for raw in speaker]
    return list(map(Heard, front_end([raw[own] for raw, own in zip(speaker, places, strict=True)]), places))


@dataclass(frozen=True)
class TemplateModel:
    front_end: FrontEnd
    settings: DtwSettings  # With its `frame_step`.
    trims: bool  # Whether the templates were found by their loudness, and not by an aligner.
    words: tuple[str, ...]  # Of each template.
    templates: Templates

    @property
    def num_parameters(self) -> int:
        return self.templates.frames.size + self.templates.silence.size

    def decoder(self, vocabulary: Vocabulary, continuous: bool) -> "TemplateDecoder":
        return TemplateDecoder(self, vocabulary, continuous)

    def picture(self, raw: Floats, vocabulary: Vocabulary) -> Picture:
        return self.decoder(vocabulary, False).picture(raw)

    def save(self, folder: Path) -> None:
        description = _Description(settings=self.settings, trims=self.trims, words=self.words)
        write_atomically(folder / "templates.json", description.model_dump_json())
        save_record(self.templates, folder / "templates.safetensors")
        self.front_end.save(folder)

    @classmethod
    def load(cls, folder: Path) -> "TemplateModel":
        own = _Description.model_validate_json((folder / "templates.json").read_bytes())
        templates, front_end = load_record(Templates, folder / "templates.safetensors"), FrontEnd.load(folder)
        frames, offsets, silence = templates
        cut_up = len(offsets) == len(own.words) + 1 and offsets[-1] == len(frames) and (np.diff(offsets) > 0).all()
        if not cut_up or offsets[0] or not len(silence) or {frames.shape[1], silence.shape[1]} != {front_end.dimension}:
            raise ValueError("its templates do not fit their words and front end")
        return cls(front_end, own.settings, own.trims, own.words, templates)


class TemplateDecoder:
    """Finds the nearest template where every sentence is one word, and otherwise searches in one pass."""

    def __init__(self, model: TemplateModel, vocabulary: Vocabulary, continuous: bool) -> None:
        self._model, self._names, self._continuous = model, vocabulary.words, continuous
        self._settings, self._step = model.settings, model.settings.frame_step or 1
        id_of = {word: index for index, word in enumerate(vocabulary.words)}
        ids = np.array([id_of.get(word, 0) for word in model.words])
        self._acceptor = with_words(vocabulary.acceptor, np.bincount(ids, minlength=len(id_of)) > 0)
        kept = np.flatnonzero(np.isin(ids, self._acceptor.arc_words) & (ids > 0))
        if not len(kept):
            raise InputError("No sentence of the language model or grammar has a template for each of its words.")
        kept = kept[np.argsort(ids[kept], kind="stable")]
        frames, offsets = self._prepared(model.templates.frames), model.templates.offsets
        self._words, self._templates = ids[kept], [frames[offsets[each] : offsets[each + 1]] for each in kept]
        self._connected = continuous or connects_words(self._acceptor)

    def lattices(self, speakers: Iterable[Sequence[Floats]]) -> Iterator[Lattice]:
        for speaker in speakers:
            for raw, heard in zip(speaker, hear(self._model.front_end, speaker, self._model.trims), strict=True):
                found, cost = self._search(self._prepared(heard.frames[:: self._step]))
                spans = [self._raw_span(each, heard.places) for each in found]
                words = [self._words[each.template] for each in found]
                yield lattice_from([Hypothesis(words, cost, spans=spans)] if found else [], len(raw))

    def picture(self, raw: Floats) -> Picture:
        """The templates of the words that are recognised, one above the other, against the utterance."""
        (heard,) = hear(self._model.front_end, [raw], self._model.trims)
        frames, settings = self._prepared(heard.frames[:: self._step]), self._settings
        if not (found := self._search(frames)[0]):
            raise InputError("No word was recognised, so there is no path to draw.")
        templates = [self._templates[each.template] for each in found]
        rows = offsets_of(list(map(len, templates)))
        table = FrameTable(np.concatenate(templates), settings.distance)(frames)[:, : rows[-1]]
        values = np.full((rows[-1], len(raw)), np.nan, np.float32)
        values[:, heard.places] = np.repeat(table, self._step, axis=0)[: len(heard.places)].T
        warping = Warping(distance=settings.distance, steps="skipping") if self._connected else settings
        penalty = settings.one_pass.warp_penalty * self._unit if self._connected else 0
        path = np.concatenate(
            [
                warp(frames[start:end], template, warping, penalty).path + np.array([start, row])
                for (_, start, end), template, row in zip(found, templates, rows, strict=False)
            ]
        )
        path[:, 0] = heard.places[path[:, 0] * self._step]
        words = [self._names[self._words[each.template]] for each in found]
        labels = list(zip(((rows[:-1] + rows[1:] - 1) / 2).tolist(), words, strict=True))
        return Picture(" ".join(words), values, labels, "Templates", f"Local distance ({settings.distance})", path)

    def _search(self, frames: Floats) -> tuple[list[Found], float]:
        if not len(frames):
            return [], 0.0
        if self._connected:
            return self._one_pass(frames, self._continuous)
        distances = (self._bank.distances([frames]) / self._bank.path_weights([frames]))[0]
        nearest = int(distances.argmin())
        return [Found(nearest, 0, len(frames))] if distances[nearest] < np.inf else [], float(distances[nearest])

    def _raw_span(self, found: Found, places: Ints) -> tuple[int, int]:
        own = places[found.start * self._step : found.end * self._step]
        return int(own[0]), int(own[-1]) + 1

    def _prepared(self, frames: Floats) -> Floats:
        return prepared(frames, self._settings.distance).astype(np.float32, copy=False)

    @cached_property
    def _bank(self) -> TemplateBank:
        return TemplateBank(self._templates, self._settings)

    @cached_property
    def _one_pass(self) -> OnePass:
        silence, settings = self._prepared(self._model.templates.silence), self._settings
        parts = (self._templates, self._words, silence, self._acceptor)
        return OnePass(*parts, settings.distance, settings.one_pass, self._unit)

    @cached_property
    def _unit(self) -> float:
        frames = self._model.templates.frames
        sample = self._prepared(frames[evenly(len(frames), _UNIT_FRAMES)])
        return float(FrameTable(sample, self._settings.distance)(sample)[:, : len(sample)].mean())
