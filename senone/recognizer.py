"""Recognition with a trained model. Needs no Prefect, Dask or workspace."""

import math
import threading
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property, partial
from os import PathLike
from pathlib import Path
from typing import Literal, NamedTuple

import numpy as np

from senone.acoustic import AcousticModel
from senone.corpus.long_recordings import LONGEST_UNCUT_SECONDS
from senone.corpus.records import Seconds, Utterance
from senone.decoder import Decoder
from senone.direct import DirectModel
from senone.direct_models import load_direct
from senone.errors import InputError
from senone.features.joint import JointExtractor
from senone.features.pauses import is_long
from senone.features.recordings import Audio, Recording, read_recording
from senone.features.spectral import FeatureExtractor
from senone.front_end import FrontEnd
from senone.language.vocabulary import Vocabulary, load_words
from senone.lattice.combination import combine
from senone.lattice.lattice import Lattice
from senone.lattice.mbr import timed_words
from senone.lattice.nbest import n_best as best_sentences
from senone.long_decoding import LongDecoder, Piece, SpeakerDecoder, in_pieces
from senone.model import GRAPH_FILE, RESCORING_FILES, ModelCard, member_folder
from senone.plotting import Picture
from senone.rescorers import LatticeRescorer, load_rescorer
from senone.room_tone import RoomTone
from senone.search.engines import choose_engine
from senone.search.graph import Graph
from senone.search.loops import repeat_sentences
from senone.tensors import load_record
from senone.transcription.alternatives import check_count, join_alternatives
from senone.transcription.batch import by_speaker, in_threads
from senone.transcription.loading import reading_model
from senone.transcription.records import Alternative, Span, Transcript
from senone.urls import as_folder, as_path

File = str | PathLike[str]


class Decoded(NamedTuple):
    """The lattices of one recording, which a long one has several of."""

    pieces: list[tuple[int, Lattice]]  # Each with the frame that it starts at.
    seconds: Seconds


class Recognizer:
    """Turns audio into words. Several threads may use one at once.

    >>> recognizer = Recognizer.load("models/tri")  # doctest: +SKIP
    >>> recognizer.transcribe("hello.wav")  # doctest: +SKIP
    'HELLO'
    >>> recognizer.recognize((samples, 16000)).words  # doctest: +SKIP
    (Span(text='HELLO', start=0.31, end=0.78, confidence=0.99),)
    """

    def __init__(
        self,
        card: ModelCard,
        model: AcousticModel,
        graph: Graph,
        words: Sequence[str],
        rescorer: LatticeRescorer | None = None,
        warnings: Sequence[str] = (),
    ) -> None:
        self.model, self.graph, self.rescorer = model, graph, rescorer
        self._prepare(card, model.front_end, words, warnings)

    def _prepare(self, card: ModelCard, front_end: FrontEnd, words: Sequence[str], warnings: Sequence[str]) -> None:
        self.card, self.front_end, self.words, self.warnings = card, front_end, words, warnings
        settings = front_end.settings
        self.extractor = FeatureExtractor(settings.features, settings.sample_rate)
        self._threads = threading.local()

    @classmethod
    def load(
        cls,
        path: File,
        engine: Literal["native", "k2"] = "native",
        *,
        lexicon: File | None = None,
        lm: File | None = None,
        grammar: File | None = None,
    ) -> "Recognizer":
        """The engines find the same words, and the native one starts sooner.

        A `lexicon`, an ARPA `lm` or a `grammar` takes the place of the model's own. `warnings` then names the words
        that were guessed or left out.
        """
        folder = as_folder(path)
        card = ModelCard.load(folder)
        if card.members:
            members = [
                cls.load(folder / member_folder(name), engine, lexicon=lexicon, lm=lm, grammar=grammar)
                for name in card.members
            ]
            card = card.without_rescoring() if lm or grammar else card
            with reading_model(folder):
                return Combination(card, members, _own_rescorer(card, folder, members[0].words))
        rebuilt = None
        if lexicon or lm or grammar:
            from senone.rebuilding import rebuild

            rebuilt = rebuild(folder, *(as_path(f) if f else None for f in (lexicon, lm, grammar)))
        card, warnings = (rebuilt.card, rebuilt.warnings) if rebuilt else (card, ())
        with reading_model(folder):
            if card.direct:
                vocabulary = rebuilt.vocabulary if rebuilt else Vocabulary.load(folder)
                return DirectRecognizer(card, load_direct(card.direct, folder), vocabulary, warnings)
            if rebuilt and rebuilt.graph:
                graph, words = rebuilt.graph, rebuilt.vocabulary.words
            else:
                graph, words = load_record(Graph, folder / GRAPH_FILE), load_words(folder)
            model, rescorer = AcousticModel.load(folder), _own_rescorer(card, folder, words)
        search = card.search.model_copy(update={"engine": choose_engine(engine)})
        return cls(card.model_copy(update={"search": search}), model, graph, words, rescorer, warnings)

    @cached_property
    def continuous_graph(self) -> Graph:
        """For long recordings and streams, in which one sentence follows another."""
        return repeat_sentences(self.graph)

    @cached_property
    def room_tone(self) -> RoomTone:
        return RoomTone(self.front_end, self.extractor)

    def _make_decoder(self, continuous: bool) -> SpeakerDecoder:
        return Decoder(self.model, self.continuous_graph if continuous else self.graph, self.card.search)

    def check_n_best(self, count: int) -> None:
        check_count(count)
        if count:
            self.card.require("lattices", "an n-best list")

    def transcribe(self, audio: Audio | np.ndarray, sample_rate: int | None = None) -> str:
        """The words in one recording: a file, or samples with their rate."""
        return self.recognize(audio, sample_rate).text

    def transcribe_speaker(self, recordings: Iterable[Audio]) -> list[str]:
        """The words in each of one speaker's recordings. The more there are, the better the model fits the voice."""
        return [each.text for each in self.recognize_speaker(recordings)]

    def recognize(self, audio: Audio | np.ndarray, sample_rate: int | None = None, *, n_best: int = 0) -> Transcript:
        """The words of `transcribe` with their times and confidences, and the `n_best` likeliest sentences."""
        self.check_n_best(n_best)
        if isinstance(audio, np.ndarray):
            if sample_rate is None:
                raise InputError("Samples need their rate: give sample_rate too.")
            audio = (audio, sample_rate)
        return self.read(self.decode([read_recording(audio, self.extractor)], one_speaker=False)[0], n_best)

    def recognize_speaker(self, recordings: Iterable[Audio], *, n_best: int = 0) -> list[Transcript]:
        """`recognize`, adapted to all of one speaker's recordings together."""
        self.check_n_best(n_best)
        if isinstance(recordings, str | PathLike):
            recordings = [recordings]
        decoded = self.decode([read_recording(audio, self.extractor) for audio in recordings], one_speaker=True)
        return [self.read(each, n_best) for each in decoded]

    def decode_all(
        self, utterances: Sequence[Utterance], workers: int = 1
    ) -> Iterator[tuple[Utterance, Decoded | InputError]]:
        """Each utterance in order, with its lattices or the reason why its audio cannot be read."""

        def work(members: list[Utterance], recordings: list[Recording], threads: int) -> list[Decoded]:
            return self.decode(recordings, members[0].speaker is not None, threads)

        return by_speaker(work, utterances, self.extractor, workers)

    def decode(self, recordings: Sequence[Recording], one_speaker: bool, workers: int = 1) -> list[Decoded]:
        """Unless they are known to be of `one_speaker`, the pieces of a long recording are adapted to one by one."""
        search = partial(in_threads, self._search, workers=workers)
        found = in_pieces(search, [each.frames for each in recordings], self.extractor.settings, one_speaker)
        return [Decoded(pieces, each.seconds) for pieces, each in zip(found, recordings, strict=True)]

    def _search(self, speaker: Sequence[Piece]) -> list[Lattice]:
        if not hasattr(self._threads, "decoder"):  # Each thread has its own: a search has buffers.
            self._threads.decoder = LongDecoder(self.front_end, self._make_decoder)
        return self._rescored(self._threads.decoder.search(speaker))

    def rescore(self, lattice: Lattice) -> Lattice:
        return self._rescored([lattice])[0]

    def _rescored(self, lattices: list[Lattice]) -> list[Lattice]:
        return self.rescorer.rescore_all(lattices) if self.rescorer else lattices

    def read(self, decoded: Decoded, n_best: int = 0) -> Transcript:
        """The words that the model's decision rule chooses, as when training scored it."""
        weights, frame_seconds = self.card.weights, self.extractor.frame_seconds
        words = tuple(
            Span.of_frames(self.words[word], first + start, first + end, confidence, frame_seconds)
            for first, lattice in decoded.pieces
            for word, start, end, confidence in timed_words(lattice, weights, mbr=self.card.decision.rule == "mbr")
        )
        if not n_best:
            return Transcript(words, decoded.seconds)
        pieces = [
            [
                Alternative(" ".join(self.words[word] for word in each.words), each.cost)
                for each in best_sentences(lattice, weights, n_best)
            ]
            for _, lattice in decoded.pieces
        ]
        return Transcript(words, decoded.seconds, join_alternatives(pieces, n_best))


class Combination(Recognizer):
    """What `Recognizer.load` gives for a combined model. Its `model` and `graph` are only its first member's."""

    def __init__(self, card: ModelCard, members: Sequence[Recognizer], rescorer: LatticeRescorer | None) -> None:
        first = members[0]
        if any(each.words != first.words for each in members):
            raise ValueError("its members differ in their words")
        super().__init__(card, first.model, first.graph, first.words, rescorer, first.warnings)
        self.members = members
        self.extractor: JointExtractor = JointExtractor([each.extractor for each in members])

    @cached_property
    def continuous_graph(self) -> Graph:
        raise InputError("A stream is searched with one acoustic model, and this model has several. Use a member.")

    def _search(self, speaker: Sequence[Piece]) -> list[Lattice]:
        found = []
        for member in self.members:
            columns = self.extractor.columns[member.extractor.settings]
            own = [(np.ascontiguousarray(frames[:, columns]), is_cut) for frames, is_cut in speaker]
            found.append(self._rescored(member._search(own)))
        weights, shares = [each.card.weights for each in self.members], list(self.card.members.values())
        return [combine(lattices, weights, shares) for lattices in zip(*found, strict=True)]


class DirectRecognizer(Recognizer):
    """What `Recognizer.load` gives for a model without HMMs, which has `direct` in place of `model` and `graph`.

    The confidences of its words are NaN, and so are their times unless `card.abilities.times`.
    """

    def __init__(self, card: ModelCard, direct: DirectModel, vocabulary: Vocabulary, warnings: Sequence[str]) -> None:
        self.direct, self.vocabulary, self.rescorer = direct, vocabulary, None
        self._prepare(card, direct.front_end, vocabulary.words, warnings)

    def _make_decoder(self, continuous: bool) -> SpeakerDecoder:
        return self.direct.decoder(self.vocabulary, continuous)

    def read(self, decoded: Decoded, n_best: int = 0) -> Transcript:
        self.check_n_best(n_best)
        unknown = dict.fromkeys(["confidence", *(() if self.card.abilities.times else ("start", "end"))], math.nan)
        words = tuple(each._replace(**unknown) for each in super().read(decoded).words)  # type: ignore[arg-type]
        return Transcript(words, decoded.seconds)

    def picture(self, audio: Audio) -> tuple[Picture, Seconds]:
        """How the words of one utterance line up with it, and the time that this spans, for `plotting.draw`."""
        raw, seconds = read_recording(audio, self.extractor)
        if not len(raw) or is_long(raw, self.extractor.settings):
            raise InputError(
                f"A picture shows from one frame to {LONGEST_UNCUT_SECONDS} s, and the audio lasts {seconds:g} s."
            )
        return self.direct.picture(raw, self.vocabulary), len(raw) * self.extractor.frame_seconds


def _own_rescorer(card: ModelCard, folder: Path, words: Sequence[str]) -> LatticeRescorer | None:
    old, new = (folder / name for name in RESCORING_FILES)
    return load_rescorer(old, new, folder if card.rnnlm else None, words) if card.rescores else None
