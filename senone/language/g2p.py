"""Letters to phones: a joint-sequence model, an n-gram over graphones of one letter and its phones."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import accumulate, pairwise

import numba
import numpy as np

from senone.arrays import Floats, Ints, offsets_of
from senone.language.graphones import align_graphones
from senone.language.kneser_ney import estimate_ngram
from senone.language.ngram import BEGIN, END, FIRST_WORD, NgramModel
from senone.language.settings import NgramSettings
from senone.language.trie import ROOT, Trie, advance

ORDER = 7
BEAM_SIZE = 12
BEAM = 10.0


@dataclass(frozen=True)
class G2p:
    """A trained model. It reads words from their end, which is slightly more accurate for English."""

    model: NgramModel  # Its words are graphones: a letter, then its phones with spaces between them.

    def pronounce(self, spellings: Sequence[str]) -> list[tuple[str, ...]]:
        """The likeliest phones of each spelling; none if it has a letter that training did not."""
        ranges: dict[str, tuple[int, int]] = {}  # Sorting has put each letter's graphones together.
        for token, graphone in enumerate(self.model.words, FIRST_WORD):
            ranges[graphone[0]] = (ranges.get(graphone[0], (token,))[0], token + 1)
        readable = [spelling if ranges.keys() >= set(spelling) else "" for spelling in spellings]
        offsets = offsets_of([len(spelling) for spelling in readable])
        choices = np.array([ranges[letter] for each in readable for letter in each[::-1]], np.int64).reshape(-1, 2)
        tokens = np.zeros(len(choices), np.int64)
        steps = (max(map(len, readable), default=0) + 1, BEAM_SIZE)
        seen = np.zeros(len(self.model.words) + FIRST_WORD, np.int64)
        _decode(self.model.trie, offsets, choices, tokens, np.zeros(steps), np.zeros((*steps, 2), np.int64), seen)
        sounds = [graphone[1:].split() for graphone in self.model.words]
        return [
            tuple(phone for token in tokens[first:last][::-1].tolist() for phone in sounds[token - FIRST_WORD])
            for first, last in pairwise(offsets)
        ]


def train_g2p(entries: Iterable[tuple[str, Sequence[str]]]) -> G2p | None:
    """Learn from (spelling, phones) pairs. None if not one of them can be aligned."""
    pairs = [(spelling, phones) for spelling, phones in entries if spelling and phones]
    if not pairs:
        return None
    alignments = align_graphones([spelling for spelling, _ in pairs], [phones for _, phones in pairs])
    if not any(alignments):
        return None
    sentences = (
        [
            letter + " ".join(phones[end - width : end])
            for letter, width, end in zip(spelling, widths, accumulate(widths), strict=False)
        ][::-1]
        for (spelling, phones), widths in zip(pairs, alignments, strict=True)
    )
    return G2p(estimate_ngram(sentences, NgramSettings(order=ORDER, max_ngrams=None)))


@numba.njit(cache=True, nogil=True)
def _decode(
    trie: Trie,
    offsets: Ints,  # (words + 1,)
    choices: Ints,  # (letters, 2) the range of tokens that each letter can be
    tokens: Ints,  # (letters,) out
    costs: Floats,  # (letters done, beam) scratch, each row in ascending order
    links: Ints,  # (letters done, beam, 2) scratch: the n-gram reached, and the rank it came from
    seen: Ints,  # (tokens,) scratch: the last expansion that gave each token its cost
) -> None:
    expansion = 0
    for word in range(len(offsets) - 1):
        letters = offsets[word + 1] - offsets[word]
        for step in range(letters + 1):
            for rank in range(BEAM_SIZE):
                costs[step, rank] = np.inf
        costs[0, 0], links[0, 0, 0] = 0.0, BEGIN + 1
        for step in range(letters):
            low, high = choices[offsets[word] + step, 0], choices[offsets[word] + step, 1]
            for rank in range(BEAM_SIZE):
                cost, node = costs[step, rank], links[step, rank, 0]
                expansion += 1
                # Going down the back-off chain, a token takes the cost of the longest history that it follows.
                while cost < min(costs[step + 1, 0] + BEAM, costs[step + 1, BEAM_SIZE - 1]):
                    child = _first_child_from(trie, node, low)
                    while child < trie.child_offsets[node + 1] and trie.tokens[child] < high:
                        if seen[trie.tokens[child]] != expansion:
                            seen[trie.tokens[child]] = expansion
                            _offer(costs[step + 1], links[step + 1], cost + trie.costs[child], child, rank)
                        child += 1
                    if node == ROOT:
                        break
                    cost, node = cost + trie.backoffs[node], trie.suffixes[node]
        best, best_cost = 0, np.inf
        for rank in range(BEAM_SIZE):
            if costs[letters, rank] < best_cost:
                cost = costs[letters, rank] + advance(trie, links[letters, rank, 0], END)[0]
                if cost < best_cost:
                    best, best_cost = rank, cost
        for step in range(letters, 0, -1):
            tokens[offsets[word] + step - 1] = trie.tokens[links[step, best, 0]]
            best = links[step, best, 1]


@numba.njit(cache=True, nogil=True)
def _first_child_from(trie: Trie, node: int, token: int) -> int:
    low, high = trie.child_offsets[node], trie.child_offsets[node + 1]
    while low < high:
        middle = (low + high) // 2
        if trie.tokens[middle] < token:
            low = middle + 1
        else:
            high = middle
    return low


@numba.njit(cache=True, nogil=True)
def _offer(costs: Floats, links: Ints, cost: float, node: int, source: int) -> None:
    """Insert a hypothesis into a sorted beam, in place of a worse one at the same n-gram or else of the worst."""
    if cost >= costs[-1]:
        return
    place = 0
    while place < BEAM_SIZE - 1 and costs[place] < np.inf and links[place, 0] != node:
        place += 1
    if cost >= costs[place]:
        return
    while place and costs[place - 1] > cost:
        costs[place], links[place, 0], links[place, 1] = costs[place - 1], links[place - 1, 0], links[place - 1, 1]
        place -= 1
    costs[place], links[place, 0], links[place, 1] = cost, node, source
