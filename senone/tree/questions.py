"""Phonetic questions found by clustering, so that no language needs a table of phone classes."""

import numpy as np

from senone.arrays import Bools, Floats
from senone.tree.stats import pooled_likelihood


def find_questions(moments: Floats, floor: Floats) -> Bools:
    """(questions, bases) sets of phones, from (bases, steps, 1 + 2D) statistics.

    Each step is clustered apart: a left neighbour matters by how it ends, and a right one by how it starts.
    """
    singles = np.eye(len(moments), dtype=bool)
    clusters = [_merge_upward(moments[:, step], floor) for step in range(moments.shape[1])]
    return np.unique(np.concatenate([singles, *clusters]), axis=0)


def _merge_upward(moments: Floats, floor: Floats) -> Bools:
    """Every set formed by merging, again and again, the two clusters that lose least likelihood."""
    seen = moments[:, 0] > 0
    members = np.eye(len(moments), dtype=bool)[seen]
    # Equal weights: otherwise rare phones join whatever is nearest long before common ones that sound alike.
    moments = moments[seen] / moments[seen, :1]
    own = pooled_likelihood(moments, floor)
    alive = np.ones(len(moments), dtype=bool)
    losses = np.full((len(moments), len(moments)), np.inf)

    def update_losses(cluster: int) -> None:
        loss = own + own[cluster] - pooled_likelihood(moments + moments[cluster], floor)
        losses[cluster] = losses[:, cluster] = np.where(alive, loss, np.inf)
        losses[cluster, cluster] = np.inf

    for cluster in range(len(moments)):
        update_losses(cluster)
    formed = np.zeros((max(len(moments) - 2, 0), members.shape[1]), dtype=bool)
    for merge in range(len(formed)):
        kept, gone = divmod(int(losses.argmin()), len(losses))
        moments[kept] += moments[gone]
        formed[merge] = members[kept] = members[kept] | members[gone]
        own[kept] = pooled_likelihood(moments[kept], floor)
        alive[gone] = False
        losses[gone] = losses[:, gone] = np.inf
        update_losses(kept)
    return formed
