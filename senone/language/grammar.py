"""Grammars as trees of expansions, and their word acceptors."""

import math
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_matrix
from scipy.sparse.csgraph import breadth_first_order, connected_components

from senone.arrays import Floats, Ints, offsets_of
from senone.errors import InputError
from senone.language.acceptor import EPSILON, WordAcceptor

MAX_SIZE = 1_000_000  # Words and operators, with each rule written out wherever it is used

_START, _FINAL = 0, 1


class Chain(NamedTuple):
    """Its parts one after another. An empty chain says nothing."""

    parts: tuple["Expansion", ...]


class Choice(NamedTuple):
    """One of its options. An empty choice cannot be said."""

    options: tuple["Expansion", ...]
    costs: tuple[float, ...]


class Repeat(NamedTuple):
    """Its body once or more."""

    body: "Expansion"


class Reference(NamedTuple):
    rule: str
    line: int


Expansion = str | Chain | Choice | Repeat | Reference


def optional(body: Expansion) -> Choice:
    return Choice((body, Chain(())), (0.0, 0.0))


def any_of(options: tuple[Expansion, ...]) -> Choice:
    """Equally likely options."""
    return Choice(options, (math.log(max(len(options), 1)),) * len(options))


def compile_grammar(root: Expansion, rules: Mapping[str, Expansion], name: str) -> tuple[tuple[str, ...], WordAcceptor]:
    """The word table and the acceptor of `root`. Messages begin with `name`."""
    sources, targets, labels, costs = zip(*_write_out(root, rules, name), strict=True)
    table = ("<eps>", *sorted(set(labels) - {""}))
    id_of = {word: index for index, word in enumerate(("", *table[1:]))}
    words = np.array([id_of[label] for label in labels], dtype=np.int32)
    acceptor = _tidy(np.array(sources), np.array(targets), words, np.array(costs, dtype=np.float32))
    used = np.union1d([EPSILON], acceptor.arc_words)
    if len(used) == 1:
        raise InputError(f"{name}: the grammar allows no words to be said")
    renumbered = np.searchsorted(used, acceptor.arc_words).astype(np.int32)
    return tuple(table[index] for index in used), acceptor._replace(arc_words=renumbered)


def _write_out(root: Expansion, rules: Mapping[str, Expansion], name: str) -> list[tuple[int, int, str, float]]:
    """Arcs as (source, target, word or "", cost)."""
    arcs = [(_FINAL, _FINAL, "", 0.0)]  # So that both ends exist, whatever the grammar. It is tidied away.
    states, size = 2, 0
    entries: dict[tuple[str, int], int] = {}  # Uses of a rule that end in the same state share its states.
    open_rules: set[str] = set()
    pending: list[tuple[Expansion, int, int, float] | str] = [(root, _START, _FINAL, 0.0)]
    while pending:
        if isinstance(task := pending.pop(), str):
            open_rules.remove(task)
            continue
        if (size := size + 1) > MAX_SIZE:
            raise InputError(
                f"{name}: with its rules written out, the grammar has over {MAX_SIZE:,} words and operators"
            )
        expansion, source, target, cost = task
        if isinstance(expansion, str):
            arcs.append((source, target, expansion, cost))
        elif isinstance(expansion, Choice):
            options = zip(expansion.options, expansion.costs, strict=True)
            pending += [(option, source, target, cost + extra) for option, extra in options]
        elif isinstance(expansion, Chain):
            parts = expansion.parts or ("",)
            stops = [source, *range(states, states + len(parts) - 1), target]
            pending += [(part, stops[i], stops[i + 1], 0.0 if i else cost) for i, part in enumerate(parts)]
            states += len(parts) - 1
        elif isinstance(expansion, Repeat):
            arcs += [(source, states, "", cost), (states + 1, states, "", 0.0), (states + 1, target, "", 0.0)]
            pending.append((expansion.body, states, states + 1, 0.0))
            states += 2
        else:
            rule = expansion.rule
            if (rule, target) not in entries:
                if rule in open_rules:
                    raise InputError(
                        f"{name}:{expansion.line}: <{rule}> leads back to itself before its end; "
                        "only right recursion is allowed, or use * or +"
                    )
                open_rules.add(rule)
                pending += [rule, (rules[rule], states, target, 0.0)]
                entries[rule, target], states = states, states + 1
            arcs.append((source, entries[rule, target], "", cost))
    return arcs


def _tidy(sources: Ints, targets: Ints, words: Ints, costs: Floats) -> WordAcceptor:
    """Drop dead ends, and merge the states of each epsilon cycle, such as `[word]*` makes."""
    size = max(sources.max(), targets.max()) + 1

    def graph(starts: Ints, ends: Ints) -> csr_matrix:
        return csr_matrix((np.ones(len(starts)), (starts, ends)), shape=(size, size))

    silent = words == EPSILON
    _, groups = connected_components(graph(sources[silent], targets[silent]), connection="strong")
    leaders = np.unique(groups, return_index=True)[1][groups]  # The lowest state of each one's group
    sources, targets = leaders[sources], leaders[targets]
    alive = np.intersect1d(
        breadth_first_order(graph(sources, targets), _START, return_predecessors=False),
        breadth_first_order(graph(targets, sources), _FINAL, return_predecessors=False),
    )
    arcs = np.flatnonzero(np.isin(sources, alive) & np.isin(targets, alive) & ~(silent & (sources == targets)))
    arcs = arcs[np.lexsort((words[arcs], sources[arcs]))]
    return WordAcceptor(
        starts=np.array([_START], dtype=np.int32),
        arc_offsets=offsets_of(np.bincount(np.searchsorted(alive, sources[arcs]), minlength=len(alive))),
        arc_targets=np.searchsorted(alive, targets[arcs]).astype(np.int32),
        arc_words=words[arcs],
        arc_costs=costs[arcs],
        final_costs=np.where(alive == _FINAL, 0, np.inf).astype(np.float32),
    )
