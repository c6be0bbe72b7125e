"""Places where a long recording and its transcript surely agree.

The recording is recognised with a trigram model of its own transcript. Where several recognised words in a row match
the transcript, both can be cut (Moreno, Joerg, Van Thong and Glickman, 1998).
"""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from rapidfuzz.distance import Levenshtein

from senone.acoustic import AcousticModel
from senone.arrays import Floats
from senone.decoder import Decoder
from senone.features.pauses import cut_at_pauses
from senone.language.kneser_ney import estimate_ngram
from senone.language.lexicon import Lexicon
from senone.language.settings import NgramSettings
from senone.language.vocabulary import Vocabulary
from senone.lattice.lattice import Weights
from senone.lattice.mbr import timed_words
from senone.search.decoding_graph import decoding_graph
from senone.search.loops import repeat_sentences
from senone.search.settings import SearchSettings
from senone.text import is_marker

_SEARCH = {"engine": "native", "beam": 16, "lattice_beam": 1}
_MATCHES = 3  # On each side of a cut.
_SHORTEST_SECONDS, _LONGEST_SECONDS = 5, 15


class Anchor(NamedTuple):
    frame: int
    word: int  # The index of the first word after that frame.


def find_anchors(
    model: AcousticModel, lexicon: Lexicon, raw: Floats, words: Sequence[str], weight: float
) -> tuple[list[Anchor], list[int]]:
    """Cuts of raw (frames, dimension) and their words, from their starts to their ends, at pauses if possible.

    Also the indices of the words that were recognised in their place, each with a neighbour.
    """
    heard, starts, ends = _recognise(model, lexicon, raw, words, weight)
    blocks = Levenshtein.editops(heard, list(words)).as_matching_blocks()
    recognised = [block.b + step for block in blocks if block.size > 1 for step in range(block.size)]
    rows = [(block.a + step, block.b + step) for block in blocks for step in range(_MATCHES, block.size - _MATCHES + 1)]
    after, places = np.array(rows, dtype=np.int64).reshape(-1, 2).T
    frames, pauses = (ends[after - 1] + starts[after]) // 2, starts[after] - ends[after - 1]
    reach = np.array([_SHORTEST_SECONDS, _LONGEST_SECONDS]) / model.front_end.settings.features.frame_shift
    anchors = [Anchor(0, 0)]
    while len(raw) - anchors[-1].frame > reach[1]:
        first, end = np.searchsorted(frames, anchors[-1].frame + reach)
        if first == len(frames):
            break
        chosen = first + pauses[first : max(end, first + 1)].argmax()
        anchors.append(Anchor(int(frames[chosen]), int(places[chosen])))
    return [*anchors, Anchor(len(raw), len(words))], recognised


def _recognise(
    model: AcousticModel, lexicon: Lexicon, raw: Floats, words: Sequence[str], weight: float
) -> tuple[list[str], np.ndarray, np.ndarray]:
    """The words heard, and their first and end frames."""
    rows = []
    table: Sequence[str] = ()
    if any(word in lexicon and not is_marker(word) for word in words):
        vocabulary = Vocabulary.of_ngram(estimate_ngram([words], NgramSettings(max_ngrams=None)), lexicon)
        table, graph = vocabulary.words, repeat_sentences(decoding_graph(vocabulary, model.hmm, model.usage))
        unadapted = replace(model, scorer=model.view(None), adaptation="none", unadapted=None)
        decoder = Decoder(unadapted, graph, SearchSettings.model_validate(_SEARCH | {"lm_weight": weight}))
        cuts = cut_at_pauses(raw, model.front_end.settings.features)
        rows = [
            (word, cut.start + start, cut.start + end)
            for cut, lattice in zip(cuts, decoder.lattices([raw[cut]] for cut in cuts), strict=True)
            for word, start, end, _ in timed_words(lattice, Weights(weight), mbr=False)
        ]
    heard, starts, ends = np.array(rows, dtype=np.int64).reshape(-1, 3).T
    return [table[word] for word in heard.tolist()], starts, ends
