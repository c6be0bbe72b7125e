"""Growing the tree: always the split that gains most likelihood."""

import heapq
from typing import NamedTuple

import numpy as np

from senone.arrays import Bools, Floats, Ints, sum_rows
from senone.hmm.phones import GARBAGE, POSITIONS
from senone.hmm.tree import LEFT, POSITION, RIGHT, Tree, monophone_tree
from senone.sums import Sums
from senone.tree.questions import find_questions
from senone.tree.stats import contexts_of, pooled_likelihood, variance_floor


class _Split(NamedTuple):
    loss: float  # Minus the gain, so that the heap's smallest is the best.
    senone: int
    question: int
    rows: Ints


def grow_tree(sums: Sums, num_bases: int, num_steps: int, num_senones: int, min_frames: float) -> Tree:
    """Split until there are `num_senones` leaves, or no split leaves `min_frames` on both sides."""
    contexts, moments = contexts_of(sums), sums["moments"]
    floor = variance_floor(moments)
    roots = contexts[:, 1] // POSITIONS * num_steps + contexts[:, 3]
    by_root = sum_rows(moments, roots, num_bases * num_steps).reshape(num_bases, num_steps, -1)
    width = max(num_bases, POSITIONS)
    topics, questions = _all_questions(find_questions(by_root, floor), width)
    values = np.column_stack([contexts[:, 0], contexts[:, 1] % POSITIONS, contexts[:, 2]])  # (rows, topics)
    # A row of `masks` picks the question's values out of the three topics' values, side by side.
    masks = np.zeros((len(questions), 3, width))
    masks[np.arange(len(questions)), topics] = questions
    masks = masks.reshape(len(questions), -1)
    columns = values + width * np.arange(3)
    candidates: list[_Split] = []

    def consider(senone: int, rows: Ints) -> None:
        best = _best_question(moments[rows], columns[rows], masks, floor, min_frames)
        if best is not None:
            heapq.heappush(candidates, _Split(-best[0], senone, best[1], rows))

    # `references` holds the roots, then two children a node; `places` says where each senone's leaf is in it.
    references = monophone_tree(num_bases, num_steps).roots.ravel().tolist()
    places = list(range(len(references)))
    asked: list[int] = []
    # Silence and garbage stay whole. Given contexts, they learn the ends of their neighbours and swallow speech.
    for root in places[(GARBAGE + 1) * num_steps :]:
        consider(root, np.flatnonzero(roots == root))
    while candidates and len(places) < num_senones:
        _, senone, question, rows = heapq.heappop(candidates)
        sibling = len(places)
        references[places[senone]] = len(asked)
        asked.append(question)
        places[senone] = len(references)
        places.append(len(references) + 1)
        references += [~senone, ~sibling]
        yes = questions[question, values[rows, topics[question]]]
        consider(senone, rows[~yes])
        consider(sibling, rows[yes])
    tops, children = np.split(np.array(references, dtype=np.int32), [num_bases * num_steps])
    return Tree(tops.reshape(num_bases, num_steps), topics[asked], questions[asked], children.reshape(-1, 2))


def _all_questions(phone_sets: Bools, width: int) -> tuple[Ints, Bools]:
    """(questions,) topics and (questions, width) sets."""
    halves = np.arange(1, 1 << (POSITIONS - 1))  # Each way to part the positions in two.
    position_sets = (halves[:, None] >> np.arange(POSITIONS) & 1).astype(bool)
    sets = {LEFT: phone_sets, POSITION: position_sets, RIGHT: phone_sets}
    topics = np.repeat(np.array(list(sets), dtype=np.int32), [len(rows) for rows in sets.values()])
    return topics, np.concatenate([np.pad(rows, ((0, 0), (0, width - rows.shape[1]))) for rows in sets.values()])


def _best_question(
    moments: Floats, columns: Ints, masks: Floats, floor: Floats, min_frames: float
) -> tuple[float, int] | None:
    """The gain and index of the best question for one leaf's (rows, 1 + 2D) statistics."""
    total = moments.sum(axis=0)
    if len(moments) < 2 or total[0] < 2 * min_frames:
        return None
    present, places = np.unique(columns, return_inverse=True)
    members = np.zeros((len(present), len(moments)))
    members[places.reshape(columns.shape), np.arange(len(moments))[:, None]] = 1
    by_value, masks = members @ moments, masks[:, present]
    counts = masks @ by_value[:, 0]
    allowed = np.flatnonzero(np.minimum(counts, total[0] - counts) >= min_frames)
    if not len(allowed):
        return None
    yes = masks[allowed] @ by_value
    likelihoods = pooled_likelihood(yes, floor) + pooled_likelihood(total - yes, floor)
    gain = float(likelihoods.max() - pooled_likelihood(total, floor))
    return (gain, int(allowed[likelihoods.argmax()])) if gain > 0 else None
