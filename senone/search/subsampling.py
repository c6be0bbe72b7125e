"""Between a search that takes one step for several frames, and everything else, which counts frames."""

import numpy as np

from senone.arrays import Ints, offsets_of, ranges_of
from senone.lattice.lattice import Lattice
from senone.search.graph import Graph


def step_offsets(offsets: Ints, subsampling: int) -> Ints:
    """The offsets of utterances' steps, from those of their frames. A last step may cover fewer frames."""
    return offsets_of(-(-np.diff(offsets) // subsampling))


def path_by_frame(steps: Ints, offsets: Ints, subsampling: int, graph: Graph) -> Ints:
    """The paths of utterances with these frame offsets, with self-loops for the frames between the steps."""
    if subsampling == 1:
        return steps
    places = ranges_of(subsampling * step_offsets(offsets, subsampling)[:-1], np.diff(offsets))
    path = steps[places // subsampling]
    staying = (path >= 0) & (places % subsampling > 0)
    path[staying] = ~graph.arc_targets[path[staying]]
    return path


def lattice_by_frame(lattice: Lattice, subsampling: int, num_frames: int) -> Lattice:
    node_frames = np.minimum(lattice.node_frames * subsampling, num_frames).astype(np.int32)
    return lattice._replace(node_frames=node_frames, phone_frames=lattice.phone_frames * subsampling)
