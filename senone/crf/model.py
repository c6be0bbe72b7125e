"""The CRF, and the HMM through which the search sees it.

A path cuts an utterance into phones of two frames or more. With `x` the frames, and `z[t]` the fourth roots of those
a little before and after the start of frame `t`, its score is the sum of

    x[t] @ state[:, j]                      for each frame t of a phone j,
    z[t] @ enter[:, j] + z[t] @ leave[:, i] for each change from i to j at t, and at the start the first term alone,
    the bias of the pair (i, j)             for each such change, and at the start that of (silence, j),
    the bias of staying in j                for each other frame.

Each phone has two HMM states: one for its first frame, tied by the phone on the left, and one that loops. So there is
one bias a senone. Senone `2 * j` enters `j` after any phone that has no pair with it, `2 * j + 1` stays in `j`, and
those from `2 * bases` on are the pairs.
"""

from typing import NamedTuple

import numpy as np

from senone.arrays import Floats, Ints, rows_of
from senone.hmm.model import Hmm, Transitions
from senone.hmm.phones import SILENCE
from senone.hmm.tree import LEFT, Tree, monophone_tree

FIRST, LATER = range(2)  # A label is a phone and one of these: which of its frames this is.
REACH = 3  # Transition features see the frame this far before a boundary, and this far after it.

_MAX_PAIRS = 3000  # Each is a column of the scores.
_NEVER = 1e5  # A cost.


class Weights(NamedTuple):
    state: Floats  # (D, bases)
    enter: Floats  # (2 * D, bases), or (0, bases) without transition features
    leave: Floats  # The same
    biases: Floats  # (senones,)


def choose_pairs(counts: Floats) -> Ints:
    """(pairs, 2) left and right bases, sorted by the right, from (bases, bases) counts of changes.

    Silence has no context, as in every other tree: a graph lets it repeat without asking what came before.
    """
    lefts, rights = np.nonzero(counts * (np.arange(len(counts)) != SILENCE))
    kept = np.argsort(-counts[lefts, rights], kind="stable")[:_MAX_PAIRS]
    return np.column_stack([lefts, rights])[kept[np.lexsort((lefts[kept], rights[kept]))]].astype(np.int32)


def entry_senones(pairs: Ints, num_bases: int) -> Ints:
    """(bases, bases) the senone of a phone's first frame, by the left phone and the phone itself."""
    senones = np.tile(2 * np.arange(num_bases) + FIRST, (num_bases, 1))
    senones[pairs[:, 0], pairs[:, 1]] = 2 * num_bases + np.arange(len(pairs))
    return senones


def make_hmm(phones: tuple[str, ...], pairs: Ints) -> Hmm:
    """Its tree asks of each phone, one after another, whether the left phone is that of one of its pairs."""
    plain, nodes, (lefts, rights) = monophone_tree(len(phones), 2), np.arange(len(pairs)), pairs.T
    questions = np.zeros((len(pairs), plain.questions.shape[1]), dtype=bool)
    questions[nodes, lefts] = True
    otherwise = np.where(np.diff(rights, append=-1) == 0, nodes + 1, plain.roots[rights, FIRST])
    children = np.column_stack([otherwise, ~(plain.num_senones + nodes)]).astype(np.int32)
    roots, (bases, firsts) = plain.roots.copy(), np.unique(rights, return_index=True)
    roots[bases, FIRST] = firsts
    tree = Tree(roots, np.full(len(pairs), LEFT, dtype=np.int32), questions, children)
    stay = np.full(tree.num_senones, _NEVER, dtype=np.float32)
    stay[~roots[:, LATER]] = 0
    return Hmm(phones, tree, Transitions(stay, np.zeros_like(stay)))


def boundary_features(frames: Floats, offsets: Ints, transitions: bool) -> Floats:
    """(T, 2 * D) the `z` of utterances that lie end to end, or (T, 0) without `transitions`.

    A short phone may show only as a posterior of a few per cent. The root lets a weight tell that from none.
    """
    if not transitions:
        return frames[:, :0]
    owners = rows_of(offsets)[:, None]
    rows = np.clip(np.arange(len(frames))[:, None] + [-REACH, REACH - 1], offsets[owners], offsets[owners + 1] - 1)
    roots = np.copysign(np.sqrt(np.sqrt(np.abs(frames))), frames)
    return roots.take(rows, axis=0).reshape(len(frames), 2 * frames.shape[1])


def label_scores(weights: Weights, frames: Floats, boundaries: Floats, offsets: Ints) -> Floats:
    """(T, 2, bases) scores whose sum along a path is that path's, but for the biases.

    No state knows that its phone is about to end. So each frame is paid for ending after it, and the next frame of the
    same phone takes that back.
    """
    scores = np.repeat((frames @ weights.state)[:, None], 2, axis=1)
    if len(weights.enter) and len(frames):
        ending = boundaries @ weights.leave
        ending[offsets[:-1]] = 0
        scores[:, FIRST] += boundaries @ weights.enter
        scores[:, LATER] -= ending
        scores[:-1] += ending[1:, None]
    return scores


def feature_totals(shares: Floats, frames: Floats, boundaries: Floats, offsets: Ints) -> tuple[Floats, Floats, Floats]:
    """The gradient of `(shares * label_scores(...)).sum()` in `state`, `enter` and `leave`."""
    within = shares[:, FIRST] + shares[:, LATER]
    ending = -shares[:, LATER]
    ending[1:] += within[:-1]
    ending[offsets[:-1]] = 0
    return frames.T @ within, boundaries.T @ shares[:, FIRST], boundaries.T @ ending
