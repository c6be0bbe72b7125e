"""The n-best list of a recording that was searched in pieces."""

from collections.abc import Sequence

import numpy as np

from senone.errors import InputError
from senone.transcription.records import Alternative

MAX_ALTERNATIVES = 1000


def check_count(count: int) -> None:
    if not 0 <= count <= MAX_ALTERNATIVES:
        raise InputError(f"An n-best list holds up to {MAX_ALTERNATIVES:,} alternatives, not {count:,}.")


def join_alternatives(pieces: Sequence[Sequence[Alternative]], count: int) -> tuple[Alternative, ...]:
    """The `count` cheapest ways to take one alternative from each piece."""
    costs, choices = np.zeros(1), []
    for piece in pieces:
        sums = np.add.outer(costs, [each.cost for each in piece]).ravel()
        choices.append(np.argsort(sums, kind="stable")[:count])
        costs = sums[choices[-1]]
    found: dict[str, float] = {}
    for rank, cost in enumerate((costs - costs[0]).tolist()):
        texts = []
        for piece, chosen in zip(reversed(pieces), reversed(choices), strict=True):
            rank, own = divmod(int(chosen[rank]), len(piece))
            texts.append(piece[own].text)
        found.setdefault(" ".join(filter(None, reversed(texts))), round(cost, 4))
    return tuple(Alternative(*each) for each in found.items())
