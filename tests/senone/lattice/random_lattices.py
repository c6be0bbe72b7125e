"""Small lattices, and their paths found by brute force."""

import numpy as np

from senone.arrays import offsets_of
from senone.hmm.phones import SILENCE
from senone.lattice.lattice import Lattice, Weights

WEIGHTS = Weights(lm_weight=8.0, word_penalty=0.3)


def make_lattice(node_frames, arcs):
    """From (source, target, word, acoustic cost, graph cost). An arc's last phone is its own number."""
    columns = np.array(sorted(arcs), dtype=np.float64).reshape(-1, 5).T
    sources, targets, words = (column.astype(np.int32) for column in columns[:3])
    acoustic, graph = (column.astype(np.float32) for column in columns[3:])
    node_frames, lengths = np.array(node_frames, dtype=np.int32), np.where(words, 1 + np.arange(len(arcs)) % 2, 2)
    phones = np.repeat(np.arange(len(arcs), dtype=np.int32), lengths)
    offsets, phone_frames = offsets_of(lengths), node_frames[sources[phones]]
    phones[offsets[:-1][words == 0]] = SILENCE
    return Lattice(node_frames, sources, targets, words, acoustic, graph, offsets, phones, phone_frames)


def origins_of(lattice):
    """The number that each arc had in the lattice from `make_lattice`."""
    return lattice.phones[lattice.phone_offsets[1:] - 1]


def random_lattice(seed, words=4):
    """Up to eight nodes. Every eighth seed gives the lattice of one node."""
    random = np.random.default_rng(seed)
    nodes = 1 + seed % 8
    links = [(node, random.integers(node + 1, min(node + 3, nodes))) for node in range(nodes - 1) for _ in range(2)]
    links += [(random.integers(max(node - 3, 0), node), node) for node in range(1, nodes)]
    arcs = [(*link, random.integers(words + 1), random.uniform(-4, 12), random.uniform(0, 1)) for link in links]
    return make_lattice(np.cumsum([0, *random.integers(3, 20, nodes - 1)]), arcs)


def all_paths(lattice, weights=WEIGHTS):
    """(cost, words, arcs) of every path, cheapest first."""

    def onward(node):
        if node == len(lattice.node_frames) - 1:
            return [()]
        return [
            (arc, *rest) for arc in np.flatnonzero(lattice.sources == node) for rest in onward(lattice.targets[arc])
        ]

    paths = []
    for arcs in onward(0):
        words = tuple(int(lattice.words[arc]) for arc in arcs if lattice.words[arc])
        cost = sum(float(lattice.acoustic_costs[a]) / weights.lm_weight + float(lattice.graph_costs[a]) for a in arcs)
        paths.append((cost + weights.word_penalty * len(words), words, list(arcs)))
    return sorted(paths)


def path_probabilities(paths):
    likelihoods = np.exp([-cost for cost, _, _ in paths])
    return likelihoods / likelihoods.sum()


def assert_well_formed(lattice):
    nodes = len(lattice.node_frames)
    assert (np.diff(lattice.sources) >= 0).all() and (np.diff(lattice.node_frames) >= 0).all()
    assert (lattice.sources < lattice.targets).all()
    assert set(lattice.sources) == set(range(nodes - 1)) and set(lattice.targets) == set(range(1, nodes))
    assert [array.dtype for array in lattice] == [array.dtype for array in make_lattice([0], [])]
    assert (lattice.phone_frames[lattice.phone_offsets[:-1]] == lattice.node_frames[lattice.sources]).all()
