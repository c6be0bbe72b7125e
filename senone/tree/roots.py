"""Which state of which phone each senone is."""

import numpy as np

from senone.arrays import Ints
from senone.hmm.tree import Tree


def senone_roots(tree: Tree) -> Ints:
    """(senones,) the root that each lies under, as `base * steps + step`."""
    roots = np.zeros(tree.num_senones, dtype=np.int64)
    references, owners = tree.roots.ravel(), np.arange(tree.roots.size)
    while len(references):
        leaves = references < 0
        roots[~references[leaves]] = owners[leaves]
        references, owners = tree.children[references[~leaves]].ravel(), np.repeat(owners[~leaves], 2)
    return roots
