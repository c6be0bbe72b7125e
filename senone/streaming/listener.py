"""Partial and final words from a stream of samples."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np

from senone.arrays import Floats, Ints
from senone.corpus.records import Seconds
from senone.errors import InputError
from senone.features.recordings import Framer, mono_samples
from senone.hmm.phones import SILENCE
from senone.language.acceptor import EPSILON
from senone.recognizer import Decoded, Recognizer
from senone.search.native import BeamSearch
from senone.search.subsampling import lattice_by_frame, path_by_frame
from senone.search.trellis import lattice_of
from senone.streaming.scores import OnlineScorer
from senone.transcription.records import Span

MIN_PAUSE, MAX_PAUSE = 0.1, 10.0

_STEP_SECONDS = 0.1
_WARM_UP_FRAMES = 4
_MARGIN_SECONDS = 0.3  # Of silence before and after speech, as training utterances have. More would bias the mean.
_IDLE_SECONDS = 1.0  # A search that has found only silence for this long starts afresh.
_MAX_ENDING_COST = 12  # A sentence is unfinished if ending it would cost more.
_UNFINISHED_PATIENCE = 3  # Where the grammar wants more words, a pause must be this many times as long.
_LONG_SECONDS, _LONGEST_SECONDS = 20, 30  # From the first, any pause ends an utterance. At the second, it just ends.
# The mean of a stream's first seconds is poor, so their search is repeated each time that there is this much more.
_SETTLING_SECONDS, _SETTLING_GROWTH = 6, 1.25


class Heard(NamedTuple):
    """A partial result may still change. A final one closes an utterance, and has times and confidences."""

    final: bool
    text: str
    time: Seconds  # How much of the stream had been heard.
    words: tuple[Span, ...] = ()  # Their times count from the start of the stream.


class Listener:
    """Recognises one stream, whose utterances end at pauses of `pause` seconds.

    >>> for heard in Listener(recognizer).listen(blocks):  # doctest: +SKIP
    ...     print(heard.final, heard.text)
    """

    def __init__(self, recognizer: Recognizer, pause: Seconds = 0.7) -> None:
        if not recognizer.card.members:  # Their refusal says what to use instead.
            recognizer.card.require("streaming", "live audio")
        if not MIN_PAUSE <= pause <= MAX_PAUSE:
            raise InputError(f"The pause that ends an utterance must last from {MIN_PAUSE:g} to {MAX_PAUSE:g} s.")
        self.recognizer, self.pause, self._graph = recognizer, pause, recognizer.continuous_graph
        self._scorer, self._framer = OnlineScorer(recognizer.model), Framer(recognizer.extractor)
        settings = recognizer.card.search
        self._search = BeamSearch(self._graph, recognizer.model.hmm.transitions, settings.lm_weight, settings)
        self._raw = self._framer.take()  # The current utterance.
        self._held = self._raw  # The digital silence after it.
        self._first = 0  # Its first frame in the stream.
        self._partial = ""
        self._done: int = 0  # Its frames that have been searched.
        self._known_at_start: float = 0  # The frames behind the mean when that search began.
        self._warm_up()
        self._restart(0)

    def listen(self, blocks: Iterable[np.ndarray]) -> Iterator[Heard]:
        """The results for a whole stream of blocks."""
        for block in blocks:
            yield from self.feed(block)
        yield from self.finish()

    def feed(self, samples: np.ndarray) -> Iterator[Heard]:
        """Take more samples at the model's rate, while this is iterated. Their division into blocks changes nothing."""
        extractor, samples = self.recognizer.extractor, mono_samples(samples)
        step = (max(self._frames(_STEP_SECONDS), 1) - 1) * extractor.shift + extractor.length
        while len(samples) >= (wanted := step - len(self._framer.waiting)):
            self._framer.add(samples[:wanted])
            samples = samples[wanted:]
            self._take_frames()
            yield from self._end() if len(self._held) >= self._frames(self.pause) else self._step()
        self._framer.add(samples)

    def finish(self) -> Iterator[Heard]:
        """End the utterance now, as at the end of the stream."""
        self._take_frames()
        yield from self._end()

    def _take_frames(self) -> None:
        """Digital silence is held back: it is a gap to fill if sound soon follows, and otherwise the end."""
        frames, tone = np.concatenate([self._held, self._framer.take()]), self.recognizer.room_tone
        sounding = np.flatnonzero(tone.sounding(frames))
        if not len(self._raw):
            skipped = int(sounding[0]) if len(sounding) else len(frames)
            frames, sounding, self._first = frames[skipped:], sounding - skipped, self._first + skipped
        end = sounding[-1] + 1 if len(sounding) else 0
        self._raw, self._held = np.concatenate([self._raw, tone.fill(frames[:end], self._raw)]), frames[end:]

    def _end(self) -> Iterator[Heard]:
        self._advance(len(self._raw))
        yield from self._conclude(self._leading_path(), len(self._raw))

    def _step(self) -> Iterator[Heard]:
        known = len(self._raw) - self._scorer.after
        self._advance(known - known % self._scorer.subsampling)
        path, graph = self._leading_path(), self._graph
        if not len(path):
            return
        speech = self._speech(path)
        if not len(speech):
            if self._done >= self._frames(_IDLE_SECONDS):
                self._restart(self._done - self._frames(_MARGIN_SECONDS))
            return
        pause = self.pause * (1 if self._search.cost_of_ending() < _MAX_ENDING_COST else _UNFINISHED_PATIENCE)
        if self._done >= self._frames(_LONG_SECONDS):
            pause = MIN_PAUSE if self._done < self._frames(_LONGEST_SECONDS) else 0
        if (silence := self._done - 1 - speech[-1]) >= self._frames(pause):
            yield from self._conclude(path, self._done - min(silence, self._frames(_MARGIN_SECONDS)))
            return
        words = graph.arc_words[path[path >= 0]]
        if (text := " ".join(self.recognizer.words[word] for word in words[words != EPSILON])) != self._partial:
            self._partial = text
            yield Heard(False, text, self._time)

    def _advance(self, end: int) -> None:
        known = sum(map(len, self._scorer.heard)) + len(self._raw)
        if known <= self._frames(_SETTLING_SECONDS) and known >= _SETTLING_GROWTH * self._known_at_start:
            self._restart(0)
            self._known_at_start = known
        if end > self._done:
            self._tables.append(self._scorer.scores(self._raw, self._done, end))
            self._search.advance(self._tables[-1])
            self._done = end

    def _leading_path(self) -> Ints:
        """A step for each frame that has been searched."""
        steps = self._search.best_so_far(sum(map(len, self._tables)))
        return path_by_frame(steps, np.array([0, self._done]), self._scorer.subsampling, self._graph)

    def _conclude(self, path: Ints, following: int) -> Iterator[Heard]:
        """Give the final words. The next utterance starts at the frame `following` of this one."""
        words = self._final_words() if self._done else ()
        heard = Heard(True, " ".join(word.text for word in words), self._time, words)
        announced, self._partial = self._partial, ""
        speech = self._speech(path)
        if words and len(speech):
            end = min(speech[-1] + 1 + self._frames(_MARGIN_SECONDS), len(path))
            self._scorer.remember(self._raw[:end], path[:end])
        self._restart(following)
        if words or announced:
            yield heard
        self._scorer.adapt(self._graph)  # Only now, so that the words do not wait for it.

    def _final_words(self) -> tuple[Span, ...]:
        recognizer, settings = self.recognizer, self.recognizer.card.search
        trellis, table, transitions = (
            self._search.finish()[0],
            np.concatenate(self._tables),
            recognizer.model.hmm.transitions,
        )
        lattice = lattice_of(trellis, self._graph, transitions, table, settings.lm_weight, settings.lattice_beam)
        lattice = lattice_by_frame(lattice, self._scorer.subsampling, self._done)
        return recognizer.read(Decoded([(self._first, recognizer.rescore(lattice))], 0)).words

    def _restart(self, first: int) -> None:
        """Start the search again, from the frame `first` of the current utterance."""
        self._raw, self._first = self._raw[first:], self._first + int(first)
        self._done, self._known_at_start = 0, 0
        self._tables: list[Floats] = []
        self._search.start()

    def _warm_up(self) -> None:
        """Load every kernel now, or the first words would wait for that."""
        self._restart(0)
        self._tables = [
            self._scorer.scores(
                self.recognizer.extractor(np.zeros(self._framer.extractor.sample_rate // 2)), 0, _WARM_UP_FRAMES
            )
        ]
        self._search.advance(self._tables[0])
        self._done = _WARM_UP_FRAMES
        self._leading_path()
        self._final_words()

    def _speech(self, path: Ints) -> Ints:
        """The frames at which the path is not in silence."""
        states = np.where(path >= 0, self._graph.arc_targets[np.maximum(path, 0)], ~path)
        return np.flatnonzero(self._graph.state_phones[states] != SILENCE)

    def _frames(self, seconds: Seconds) -> int:
        return round(seconds / self.recognizer.extractor.frame_seconds)

    @property
    def _time(self) -> Seconds:
        return round((self._first + len(self._raw) + len(self._held)) * self.recognizer.extractor.frame_seconds, 4)
