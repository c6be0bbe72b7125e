"""A trained attention-based recogniser, its files and its decoder."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal, Self

import numpy as np
from safetensors.torch import load, save

from senone.arrays import Floats
from senone.attention.generation import Generation
from senone.attention.network import Architecture, AttentionNetwork
from senone.attention.search import LANGUAGE_WEIGHT, SymbolSearch
from senone.attention.settings import AttentionSearchSettings
from senone.attention.symbols import END
from senone.direct import Hypothesis, lattice_from
from senone.files import write_atomically
from senone.front_end import FrontEnd
from senone.language.lexicon import Usage
from senone.language.vocabulary import Vocabulary
from senone.lattice.lattice import Lattice
from senone.plotting import Picture
from senone.settings import Settings

_DESCRIPTION_FILE, _WEIGHTS_FILE = "attention.json", "attention.safetensors"
_SCALE = 15 / LANGUAGE_WEIGHT  # Of the generator's costs, so that the LM weights which dev chooses from suit them.


class _Description(Settings):
    version: Literal[1] = 1
    architecture: Architecture
    search: AttentionSearchSettings
    phones: tuple[str, ...]
    usage: list[tuple[str, str, bool, int]]


@dataclass(frozen=True)
class AttentionModel:
    front_end: FrontEnd
    network: AttentionNetwork
    phones: tuple[str, ...]
    usage: Usage  # Of the training words: it weighs pronunciations, and chooses between homophones.
    search: AttentionSearchSettings

    @property
    def num_parameters(self) -> int:
        return sum(parameter.numel() for parameter in self.network.parameters())

    def decoder(self, vocabulary: Vocabulary, continuous: bool = False) -> "AttentionDecoder":
        return AttentionDecoder(self, SymbolSearch(vocabulary, self.phones, self.usage, self.search, continuous))

    def picture(self, raw: Floats, vocabulary: Vocabulary) -> Picture:
        """Where the generator attends for each phone of the best sentence."""
        generation = Generation(self.network, self.front_end([raw])[0], self.search)
        sentences = [] if generation.is_silent else self.decoder(vocabulary).search(generation)
        words, symbols = sentences[0][:2] if sentences else ((), ())
        marked = any(symbol % 2 == 0 for symbol in symbols)
        labels = [self.phones[symbol // 2] + " |" * (marked and symbol % 2) for symbol in symbols]
        weights = generation.alignments(np.array([*symbols, END]))
        weights[:, -2] += weights[:, -1]  # The mark of the end takes no time.
        title = " ".join(vocabulary.words[word] for word in words)
        return Picture(title, weights[:, :-1], list(enumerate([*labels, "end"])), "Phone", "Attention")

    def save(self, folder: Path) -> None:
        usage = sorted((*key, count) for key, count in self.usage.items())
        description = _Description(
            architecture=self.network.architecture, search=self.search, phones=self.phones, usage=usage
        )
        write_atomically(folder / _DESCRIPTION_FILE, description.model_dump_json())
        write_atomically(folder / _WEIGHTS_FILE, save(self.network.state_dict()))
        self.front_end.save(folder)

    @classmethod
    def load(cls, folder: Path) -> Self:
        description = _Description.model_validate_json((folder / _DESCRIPTION_FILE).read_bytes())
        network = AttentionNetwork(description.architecture).eval()
        try:
            network.load_state_dict(load((folder / _WEIGHTS_FILE).read_bytes()))
        except RuntimeError:
            raise ValueError(f"{_WEIGHTS_FILE} holds the weights of another network") from None
        usage = Usage({(word, phones, silence): count for word, phones, silence, count in description.usage})
        return cls(FrontEnd.load(folder), network, description.phones, usage, description.search)


@dataclass(frozen=True)
class AttentionDecoder:
    model: AttentionModel
    search: SymbolSearch

    def lattices(self, speakers: Iterable[Sequence[Floats]]) -> Iterator[Lattice]:
        """The best sentences of each of each speaker's raw utterances, as paths without times."""
        for raw in speakers:
            for frames in self.model.front_end(raw):
                yield lattice_from(self._hypotheses(frames), len(frames))

    def _hypotheses(self, frames: Floats) -> list[Hypothesis]:
        if not len(frames) or (generation := Generation(self.model.network, frames, self.model.search)).is_silent:
            return []
        return [
            Hypothesis(each.words, _SCALE * each.generator_cost, each.graph_cost) for each in self.search(generation)
        ]
