"""Recognition with a trained model. Needs no Prefect, Dask or workspace."""

from collections.abc import Iterable, Sequence
from os import PathLike
from pathlib import Path
from typing import Literal

from safetensors import SafetensorError

from senone.acoustic import AcousticModel
from senone.arrays import Floats
from senone.corpus.audio import read_audio
from senone.corpus.records import Utterance
from senone.decoder import Decoder
from senone.errors import InputError
from senone.features.spectral import FeatureExtractor
from senone.language.ngram import NgramModel
from senone.language.vocabulary import load_words
from senone.lattice.decision import choose_words
from senone.lattice.rescoring import Rescorer
from senone.model import GRAPH_FILE, RESCORING_FILES, ModelCard
from senone.search.graph import Graph
from senone.tensors import load_record

Audio = str | PathLike[str] | Utterance


class Recognizer:
    """>>> Recognizer.load("models/tri").transcribe("hello.wav")  # doctest: +SKIP
    'HELLO'
    """

    def __init__(self, card: ModelCard, decoder: Decoder, words: Sequence[str], rescorer: Rescorer | None) -> None:
        self.card, self.decoder, self.words, self.rescorer = card, decoder, words, rescorer
        settings = decoder.model.front_end.settings
        self.extractor = FeatureExtractor(settings.features, settings.sample_rate)

    @classmethod
    def load(cls, path: str | PathLike[str], engine: Literal["native", "k2"] = "native") -> "Recognizer":
        """The engines find the same words, and the native one starts sooner."""
        folder = Path(path)
        card = ModelCard.load(folder)
        try:
            model, graph, words = (
                AcousticModel.load(folder),
                load_record(Graph, folder / GRAPH_FILE),
                load_words(folder),
            )
            ngrams = [NgramModel.load(folder / name) for name in RESCORING_FILES if card.rescores]
        except (OSError, ValueError, SafetensorError) as error:
            raise InputError(f"The model in {folder} is incomplete or damaged: {error}") from None
        decoder = Decoder(model, graph, card.search.model_copy(update={"engine": engine}))
        return cls(card, decoder, words, Rescorer(ngrams[0], ngrams[1], words) if ngrams else None)

    def transcribe(self, audio: Audio) -> str:
        """The words in one recording."""
        return self.transcribe_speaker([audio])[0]

    def transcribe_speaker(self, recordings: Iterable[Audio]) -> list[str]:
        """The words in each of one speaker's recordings. The more there are, the better the model fits the voice."""
        lattices = self.decoder.lattices([[self._features(audio) for audio in recordings]])
        if self.rescorer:
            lattices = map(self.rescorer.rescore, lattices)
        return [
            " ".join(self.words[word] for word in choose_words(each, self.card.weights, self.card.decision))
            for each in lattices
        ]

    def _features(self, audio: Audio) -> Floats:
        utterance = audio if isinstance(audio, Utterance) else Utterance("", Path(audio))
        return self.extractor(read_audio(utterance, self.extractor.sample_rate))
