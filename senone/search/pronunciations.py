"""A lexicon as arrays, with the pronunciation and silence probabilities that alignments teach."""

from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from senone.arrays import Floats, Ints, offsets_of
from senone.errors import InputError
from senone.hmm.alignment import Alignment
from senone.hmm.phones import ALONE, FIRST, INNER, LAST, POSITIONS, SILENCE, SILENCE_NAME
from senone.language.lexicon import Lexicon, Usage

_SILENCE_PRIOR_COUNT = 4  # A word's own pauses outweigh those of all words after this many occurrences.


class Pronunciations(NamedTuple):
    word_offsets: Ints  # (words + 1,) each word's pronunciations
    phone_offsets: Ints  # (pronunciations + 1,) each pronunciation's phones
    phones: Ints  # (phones,) int32, with their positions
    ranks: Ints  # (pronunciations,) the place of each when sorted by its phones
    costs: Floats  # (pronunciations,)
    silence_after: Floats  # (pronunciations,) probabilities
    silence_first: float  # The probability that an utterance starts with silence.

    def phones_of(self, pronunciation: int) -> Ints:
        return self.phones[self.phone_offsets[pronunciation] : self.phone_offsets[pronunciation + 1]]


def compile_lexicon(
    lexicon: Lexicon, words: Sequence[str], phone_names: Sequence[str], usage: Usage | None = None
) -> Pronunciations:
    """Arrays for the word table `words`. A word that the lexicon lacks gets no pronunciation, so no path has it."""
    usage = usage or Usage()
    entries = [(word, entry) for word in words for entry in lexicon.get(word, ())]
    bases = {name: base for base, name in enumerate(phone_names)}
    try:
        phones = np.array([bases[name] for _, entry in entries for name in entry.phones], dtype=np.int32)
    except KeyError as error:
        word = next(word for word, entry in entries if error.args[0] in entry.phones)
        raise InputError(
            f"The lexicon pronounces {word} with the phone {error.args[0]}, which the model lacks. "
            f"The model's phones are: {' '.join(phone_names)}"
        ) from None
    phone_offsets = offsets_of([len(entry.phones) for _, entry in entries])
    firsts, lasts = phone_offsets[:-1], phone_offsets[1:] - 1
    positions = np.full(len(phones), INNER, dtype=np.int32)
    positions[lasts] = LAST
    positions[firsts] = np.where(firsts == lasts, ALONE, FIRST)
    phones = phones * POSITIONS + positions
    encoded = phones.astype(">u4").tobytes()
    spellings = [encoded[start:end] for start, end in pairwise((4 * phone_offsets).tolist())]
    ranks = np.argsort(np.array(sorted(range(len(entries)), key=spellings.__getitem__), dtype=np.int64))

    counts = np.zeros((len(entries), 2))  # Not followed by silence, followed by silence.
    used = {word for word, _, _ in usage}
    for row, (word, entry) in enumerate(entries):
        if word in used:
            counts[row] = [usage[word, " ".join(entry.phones), silence] for silence in (False, True)]
    sizes = np.array([len(lexicon.get(word, ())) for word in words])
    word_offsets = offsets_of(sizes)
    weights = counts.sum(axis=1) + [entry.probability for _, entry in entries]
    # The likeliest pronunciation costs nothing, or words with many would be penalised for it.
    likeliest = np.repeat(np.maximum.reduceat(weights, word_offsets[:-1][sizes > 0]), sizes[sizes > 0])
    spoken = [(silence, count) for (word, _, silence), count in usage.items() if word]
    pauses = (sum(count for silence, count in spoken if silence) + 1) / (sum(count for _, count in spoken) + 2)
    return Pronunciations(
        word_offsets,
        phone_offsets,
        phones,
        ranks,
        costs=np.log(likeliest / np.maximum(weights, 1e-10)),
        silence_after=(counts[:, 1] + _SILENCE_PRIOR_COUNT * pauses) / (counts.sum(axis=1) + _SILENCE_PRIOR_COUNT),
        silence_first=(usage["", "", True] + 1) / (usage["", "", True] + usage["", "", False] + 2),
    )


def count_usage(
    alignment: Alignment, transcripts: Sequence[Sequence[str]], lexicon: Lexicon, phone_names: Sequence[str]
) -> Usage:
    """Which pronunciation each word of the transcripts took, and whether a pause followed."""
    usage = Usage()
    alignment = alignment.whole_phones()
    silent_words = {word for word, entries in lexicon.items() if any(e.phones == (SILENCE_NAME,) for e in entries)}
    for (start, end), transcript in zip(pairwise(alignment.offsets), transcripts, strict=True):
        if start == end:
            continue
        phones = alignment.phones[start:end]
        names = [phone_names[base] for base in (phones // POSITIONS).tolist()]
        bounds = [*np.flatnonzero(phones % POSITIONS <= FIRST).tolist(), len(phones)]
        pause = [*(phones == SILENCE).tolist(), False]
        spoken = [(first, last) for first, last in pairwise(bounds) if not pause[first]]
        words = [word for word in transcript if word not in silent_words]
        usage["", "", pause[0]] += 1
        if len(words) == len(spoken):
            usage.update((word, " ".join(names[a:b]), pause[b]) for word, (a, b) in zip(words, spoken, strict=True))
    return usage
