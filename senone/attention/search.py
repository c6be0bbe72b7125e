"""A beam search over the generator's symbols, held to the pronunciations and word order of a vocabulary."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from senone.arrays import Bools, Floats, Ints, offsets_of, ranges_of, rows_of
from senone.attention.generation import Generation
from senone.attention.settings import AttentionSearchSettings
from senone.attention.symbols import END, symbols_of
from senone.hmm.phones import SILENCE
from senone.language.acceptor import EPSILON
from senone.language.lexicon import Usage
from senone.language.vocabulary import Vocabulary
from senone.search.homophones import prefer_common_homophones
from senone.search.phone_graph import NO_PHONE, PhoneGraph, build_phone_graph
from senone.search.pronunciations import compile_lexicon

LANGUAGE_WEIGHT = 0.5  # Of the graph's costs against the generator's, in the search. Dev chooses the final one.
_NEVER = 1e-30


class Sentence(NamedTuple):
    words: tuple[int, ...]
    symbols: tuple[int, ...]
    generator_cost: float  # With that of the end.
    graph_cost: float


class _Tokens(NamedTuple):
    """Places in the graph. Those of one row have said the same symbols, and differ in words or back-offs."""

    rows: Ints
    states: Ints
    costs: Floats  # In the graph alone.
    origins: Ints  # Each one's index in the trail's last step.

    def take(self, chosen: Ints) -> "_Tokens":
        return _Tokens(self.rows[chosen], self.states[chosen], self.costs[chosen], self.origins[chosen])

    def cheapest(self) -> Ints:
        """One for each row and state."""
        order = np.argsort(self.costs, kind="stable")
        return order[np.unique((self.rows << 32 | self.states)[order], return_index=True)[1]]


class _Step(NamedTuple):
    """How the tokens of one step were reached."""

    origins: Ints
    words: Ints
    symbols: Ints


class _Ending(NamedTuple):
    total: float
    steps: int
    origin: int
    generator_cost: float
    graph_cost: float


class _Arcs:
    """Some of a graph's arcs, by their source."""

    def __init__(self, graph: PhoneGraph, wanted: Bools, bonus: float = 0) -> None:
        sources = rows_of(graph.arc_offsets)[wanted]
        self.offsets = offsets_of(np.bincount(sources, minlength=len(graph.final_costs)))
        self.targets, self.costs = graph.arc_targets[wanted], graph.arc_costs[wanted] - np.float32(bonus)
        self.words, self.symbols = graph.arc_words[wanted], symbols_of(graph.arc_phones[wanted])

    def follow(self, tokens: _Tokens) -> tuple[_Tokens, Ints]:
        """A token for each arc that leaves one of these, and that arc."""
        firsts = self.offsets[tokens.states]
        counts = self.offsets[tokens.states + 1] - firsts
        arcs, leaving = ranges_of(firsts, counts), tokens.take(np.repeat(np.arange(len(counts)), counts))
        return leaving._replace(states=self.targets[arcs], costs=leaving.costs + self.costs[arcs]), arcs


class SymbolSearch:
    """If `continuous`, one sentence may follow another."""

    def __init__(
        self,
        vocabulary: Vocabulary,
        phones: Sequence[str],
        usage: Usage,
        settings: AttentionSearchSettings,
        continuous: bool = False,
    ) -> None:
        self._settings, self._continuous = settings, continuous
        lexicon = compile_lexicon(vocabulary.lexicon, vocabulary.words, phones, usage)
        lexicon = lexicon._replace(silence_after=np.full(len(lexicon.costs), _NEVER), silence_first=_NEVER)
        acceptor = prefer_common_homophones(vocabulary.acceptor, vocabulary.words, vocabulary.lexicon, usage)
        graph = build_phone_graph(acceptor, lexicon)
        self._start, self._final_costs = graph.starts[0], graph.final_costs
        self._empty = _Arcs(graph, graph.arc_phones == NO_PHONE)
        self._spoken = _Arcs(graph, symbols_of(graph.arc_phones) >> 1 > SILENCE, settings.phone_bonus)

    def __call__(self, generation: Generation) -> list[Sentence]:
        """Different sentences, the best first. Where none ends well, the last one that the graph allowed."""
        settings, zero = self._settings, np.zeros(1, np.int64)
        tokens = _Tokens(zero, zero + self._start, np.zeros(1), zero)
        costs = generation.begin()  # (rows, symbols)
        spent = np.zeros(1)  # (rows,) the generator's costs so far
        trail: list[_Step] = []
        endings: list[_Ending] = []
        last_resort: list[_Ending] = []
        best = np.inf
        while True:
            tokens = self._spread(tokens)
            reached = spent[:, None] + costs
            graph_costs = tokens.costs + self._final_costs[tokens.states]
            totals = reached[tokens.rows, END] + LANGUAGE_WEIGHT * graph_costs
            is_time = costs[:, END] <= costs.min(axis=1) + settings.end_margin
            for rank, token in enumerate(np.argsort(totals, kind="stable")[: np.isfinite(totals).sum()]):
                row = tokens.rows[token]
                ending = _Ending(
                    totals[token], len(trail), tokens.origins[token], reached[row, END], graph_costs[token]
                )
                if is_time[row]:
                    endings.append(ending)
                    best = min(best, ending.total)
                elif not rank:
                    last_resort = [ending]
            if len(trail) == generation.max_steps:
                break
            tokens, step, rows, symbols = self._advance(tokens, reached, best)
            if not len(rows):
                break
            trail.append(step)
            spent, costs = reached[rows, symbols], generation.extend(rows, symbols)
        sentences: dict[tuple[int, ...], Sentence] = {}
        for ending in sorted(each for each in endings if each.total <= best + settings.beam) or last_resort:
            sentence = _trace(ending, trail)
            sentences.setdefault(sentence.words, sentence)
        return list(sentences.values())

    def _spread(self, tokens: _Tokens) -> _Tokens:
        """With all that they reach without a symbol."""
        tokens = self._follow_empty(tokens)
        if not self._continuous:
            return tokens
        costs = tokens.costs + self._final_costs[tokens.states]
        anew = tokens._replace(states=np.full(len(costs), self._start), costs=costs)
        return _best_of([tokens, self._follow_empty(anew.take(np.flatnonzero(np.isfinite(costs))))])

    def _follow_empty(self, tokens: _Tokens) -> _Tokens:
        found = [tokens]
        while len((further := self._empty.follow(found[-1])[0]).rows):
            found.append(further.take(further.cheapest()))
        return _best_of(found)

    def _advance(self, tokens: _Tokens, reached: Floats, best: float) -> tuple[_Tokens, _Step, Ints, Ints]:
        """The tokens that survive one more symbol and how they came, and each new row's old row and symbol."""
        settings, (tokens, arcs) = self._settings, self._spoken.follow(tokens)
        # For now a row's number is its index in the flattened `reached`.
        tokens = tokens._replace(rows=tokens.rows * reached.shape[1] + self._spoken.symbols[arcs])
        totals = reached.ravel()[tokens.rows] + LANGUAGE_WEIGHT * tokens.costs
        kept = np.flatnonzero(totals <= totals.min(initial=best) + settings.beam)
        kept = kept[tokens.take(kept).cheapest()]
        kept = kept[np.argsort(totals[kept], kind="stable")]
        rows, firsts = np.unique(tokens.rows[kept], return_index=True)
        rows = np.sort(rows[np.argsort(firsts)[: settings.hypotheses]])
        kept = kept[np.isin(tokens.rows[kept], rows)]
        tokens, arcs = tokens.take(kept), arcs[kept]
        step = _Step(tokens.origins, self._spoken.words[arcs], self._spoken.symbols[arcs])
        tokens = tokens._replace(rows=np.searchsorted(rows, tokens.rows), origins=np.arange(len(kept)))
        return tokens, step, *np.divmod(rows, reached.shape[1])


def _best_of(groups: Sequence[_Tokens]) -> _Tokens:
    tokens = _Tokens(*map(np.concatenate, zip(*groups, strict=True)))
    return tokens.take(tokens.cheapest())


def _trace(ending: _Ending, trail: Sequence[_Step]) -> Sentence:
    token, words, symbols = ending.origin, [], []
    for step in reversed(trail[: ending.steps]):
        words.append(int(step.words[token]))
        symbols.append(int(step.symbols[token]))
        token = step.origins[token]
    said = tuple(word for word in reversed(words) if word != EPSILON)
    return Sentence(said, tuple(reversed(symbols)), float(ending.generator_cost), float(ending.graph_cost))
