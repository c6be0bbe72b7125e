"""The times of a transcript's words and phones."""

from collections.abc import Collection, Iterator, Sequence
from itertools import groupby, pairwise
from pathlib import Path
from typing import NamedTuple

import numpy as np

from senone.acoustic import AcousticModel
from senone.alignment.anchors import Anchor, find_anchors
from senone.alignment.stretch import EXTRA, Fit, Stretch
from senone.arrays import Floats, Ints, offsets_of
from senone.corpus.checks import MAX_WORDS
from senone.corpus.records import Seconds, Utterance
from senone.errors import InputError
from senone.features.pauses import is_long
from senone.features.recordings import Recording
from senone.features.spectral import FeatureExtractor
from senone.gmm.adaptation import ENOUGH_FRAMES
from senone.gmm.affine import apply_affine
from senone.hmm.alignment import Alignment
from senone.hmm.phones import FIRST, POSITIONS, SILENCE, SILENCE_NAME
from senone.language.extension import describe_words, extend_lexicon, read_lexicon_for, trained_lexicon
from senone.language.lexicon import Lexicon, read_lexicon
from senone.model import ModelCard
from senone.room_tone import RoomTone
from senone.text import UNKNOWN_WORD
from senone.transcription.batch import by_speaker, in_threads
from senone.transcription.loading import reading_model
from senone.transcription.records import Span

_ADAPTATION_PASSES = 2


class Aligned(NamedTuple):
    """One utterance in time. Silence lies between the spans, and speech that the transcript lacks is `<UNK>`."""

    words: tuple[Span, ...]
    phones: tuple[Span, ...]
    indices: tuple[int, ...]  # Of each word in the transcript, or EXTRA.
    unspoken: tuple[int, ...]  # The indices of the transcript's words that the audio lacks.
    seconds: Seconds
    long: bool  # Only then may the transcript skip and add words.
    alignment: Alignment  # Its stretches, end to end.
    raw: Floats  # (frames, raw dimension)
    inputs: Floats  # (frames, dimension) as the model scored them
    recognised: frozenset[int] = frozenset()  # If long: the indices of the words that recognition found in their place.


class _Part(NamedTuple):
    fit: Fit
    inputs: Floats


class Aligner:
    """Forced alignment with any acoustic model. Words that `lexicon` lacks are aligned as garbage."""

    def __init__(
        self, model: AcousticModel, lexicon: Lexicon, weight: float = 12, warnings: Sequence[str] = ()
    ) -> None:
        self.model, self.lexicon, self.weight, self.warnings = model, lexicon, weight, warnings
        settings = model.front_end.settings
        self.extractor = FeatureExtractor(settings.features, settings.sample_rate)

    @classmethod
    def load(cls, folder: Path, words: Collection[str], lexicon: Path | None = None) -> "Aligner":
        """An aligner for these normalised words. Those in neither the model's lexicon nor `lexicon` are guessed."""
        card = ModelCard.load(folder)
        card.require_hmms("alignment")
        with reading_model(folder):
            model = AcousticModel.load(folder)
        known = trained_lexicon(model.usage) | read_lexicon(folder / "lexicon.txt")
        known |= read_lexicon_for(lexicon, model.hmm.phones) if lexicon else {}
        found = extend_lexicon(known, words, model.hmm.phones, model.usage)
        warnings = (
            describe_words(found.keys() - known.keys(), "are in no lexicon, so their pronunciations are derived"),
            describe_words(set(words) - found.keys(), "cannot be pronounced and are aligned as garbage"),
        )
        return cls(model, found, card.search.lm_weight, tuple(filter(None, warnings)))

    def align_all(
        self, utterances: Sequence[Utterance], workers: int = 1
    ) -> Iterator[tuple[Utterance, Aligned | InputError]]:
        """Each utterance in order, with its alignment or the reason why it has none."""
        return by_speaker(self.align_speaker, utterances, self.extractor, workers)

    def align_speaker(
        self, utterances: Sequence[Utterance], recordings: Sequence[Recording], workers: int = 1
    ) -> list[Aligned | InputError]:
        """One speaker's utterances are adapted to together. A long one may change speaker, and goes by the minute."""
        spoken = [self._spoken(each.words) for each in utterances]
        transcripts = [[each.words[index] for index in own] for each, own in zip(utterances, spoken, strict=True)]
        results: dict[int, Aligned | InputError] = {}
        short = []
        for index, (utterance, recording) in enumerate(zip(utterances, recordings, strict=True)):
            if not 0 < len(utterance.words) <= MAX_WORDS:
                fault = f"is over the limit of {MAX_WORDS:,} words" if utterance.words else "is empty"
                results[index] = InputError(f"{utterance.origin or utterance.audio}: the transcript {fault}")
            elif is_long(recording.frames, self.extractor.settings):
                raw = RoomTone(self.model.front_end, self.extractor).fill(recording.frames)
                anchors, recognised = find_anchors(self.model, self.lexicon, raw, transcripts[index], self.weight)
                parts = self._align_long(raw, transcripts[index], anchors, workers)
                firsts = [anchor.word for anchor in anchors]
                results[index] = self._result(utterance, recording, spoken[index], parts, firsts, recognised)
            else:
                short.append(index)
        parts = self._align(
            [recordings[index].frames for index in short], [transcripts[index] for index in short], False
        )
        for index, part in zip(short, parts, strict=True):
            results[index] = self._result(utterances[index], recordings[index], spoken[index], [part], [0])
        return [results[index] for index in range(len(utterances))]

    def _spoken(self, words: Sequence[str]) -> list[int]:
        """The indices of the words other than marks of silence, which is allowed everywhere anyway."""
        return [
            index
            for index, word in enumerate(words)
            if all(each.phones != (SILENCE_NAME,) for each in self.lexicon.get(word, ()))
        ]

    def _align_long(self, raw: Floats, words: Sequence[str], anchors: list[Anchor], workers: int) -> list[_Part | None]:
        count = max(round(len(raw) * self.extractor.frame_seconds / 60), 1)
        minutes = [list(run) for _, run in groupby(pairwise(anchors), lambda pair: pair[0].frame * count // len(raw))]

        def align(minute: list[tuple[Anchor, Anchor]]) -> list[_Part | None]:
            return self._align(
                [raw[a.frame : b.frame] for a, b in minute], [words[a.word : b.word] for a, b in minute], True
            )

        return [part for parts in in_threads(align, minutes, workers) for part in parts]

    def _align(self, raw: Sequence[Floats], transcripts: Sequence[Sequence[str]], loose: bool) -> list[_Part | None]:
        if not raw:
            return []
        model, inputs = self.model, self.model.front_end(raw)
        stretches = [Stretch(model, self.lexicon, words, loose, self.weight) for words in transcripts]
        scorer, transform = model.view(None), None
        sample = np.flatnonzero(offsets_of(list(map(len, inputs)))[:-1] < ENOUGH_FRAMES).tolist()
        for _ in range(_ADAPTATION_PASSES if model.adaptation != "none" else 0):
            fits = {index: stretches[index].align(scorer, apply_affine(transform, inputs[index])) for index in sample}
            if not (aligned := {index: fit.alignment for index, fit in fits.items() if fit}):
                break
            frames, alignment = (
                np.concatenate([inputs[index] for index in aligned]),
                Alignment.joined(list(aligned.values())),
            )
            if (better := model.adapter.estimate(frames, alignment, transform)) is None:
                break
            scorer, transform = model.scorer, better
        parts = []
        for stretch, frames in zip(stretches, inputs, strict=True):
            fit = stretch.align(scorer, adapted := apply_affine(transform, frames))
            parts.append(_Part(fit, adapted) if fit else None)
        return parts

    def _result(
        self,
        utterance: Utterance,
        recording: Recording,
        spoken: list[int],
        parts: list[_Part | None],
        firsts: list[int],
        recognised: Sequence[int] = (),
    ) -> Aligned | InputError:
        """`firsts` is where each part's words begin within `spoken`, and `recognised` counts within it too."""
        fits = [part.fit for part in parts if part]
        if len(fits) < len(parts):
            return InputError(
                f"{utterance.origin or utterance.audio}: the {len(utterance.words)} words of {utterance.id} "
                f"do not fit in {recording.seconds:.2f} s of audio"
            )
        indices = tuple(
            EXTRA if word == EXTRA else spoken[first + word]
            for fit, first in zip(fits, firsts, strict=False)
            for word in fit.words.tolist()
        )
        alignment = Alignment.joined([fit.alignment for fit in fits])
        _, phones, _, durations = alignment.whole_phones()
        bounds = offsets_of(durations)
        totals = np.append(0, np.cumsum(np.concatenate([fit.shortfalls for fit in fits]), dtype=np.float64))

        def spans(labels: Sequence[str], starts: Ints, ends: Ints) -> tuple[Span, ...]:
            confidences = np.exp((totals[starts] - totals[ends]) / (ends - starts))
            rows = zip(labels, starts.tolist(), ends.tolist(), confidences.tolist(), strict=True)
            return tuple(Span.of_frames(*row, self.extractor.frame_seconds) for row in rows)

        speech, openers = phones != SILENCE, np.flatnonzero(phones % POSITIONS <= FIRST)
        word_bounds, is_word = bounds[np.append(openers, len(phones))], speech[openers]
        labels = [UNKNOWN_WORD if index == EXTRA else utterance.words[index] for index in indices]
        names = [self.model.hmm.phones[base] for base in (phones[speech] // POSITIONS).tolist()]
        return Aligned(
            spans(labels, word_bounds[:-1][is_word], word_bounds[1:][is_word]),
            spans(names, bounds[:-1][speech], bounds[1:][speech]),
            indices,
            tuple(sorted(set(spoken).difference(indices))),
            recording.seconds,
            is_long(recording.frames, self.extractor.settings),
            alignment,
            recording.frames,
            np.concatenate([part.inputs[:, : self.model.front_end.dimension] for part in parts if part]),
            frozenset(spoken[place] for place in recognised),
        )
