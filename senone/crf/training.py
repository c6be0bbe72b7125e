"""Maximising the conditional likelihood by L-BFGS.

The optimiser works on whitened features, and on weights scaled by how much evidence each has. That changes neither
the model nor its optimum, and it takes a fraction of the steps.
"""

from collections.abc import Callable, Iterable

import numpy as np

from senone.arrays import Floats, Ints, offsets_of
from senone.crf.likelihood import Labelled
from senone.crf.model import LATER, Weights, boundary_features, entry_senones, feature_totals
from senone.crf.settings import CrfSettings
from senone.sums import Sums

_RIDGE = 0.03  # Of a usual feature's mean square. Posteriors sum to one, so some directions have no variance at all.
_LEAST_EVIDENCE = 0.02  # Of the mean over all phones: a weight also acts where its phone is only a rival.
_MEMORY = 30


def survey_sums(speech: Labelled, projection: Floats, num_bases: int) -> Sums:
    """The frames' count and scatter, and how often each phone stays and changes."""
    scatter = np.zeros((projection.shape[1],) * 2)
    for block in speech.blocks(projection):
        scatter += block.frames.T @ block.frames
    stays = np.bincount(speech.bases[speech.steps == LATER], minlength=num_bases)
    return Sums.of(count=len(speech.frames), scatter=scatter, stays=stays, changes=speech.changes(num_bases))


def whitening(survey: Sums) -> Floats:
    """(D, D) and symmetric, so that each column stays as like its own feature as it can."""
    moments = survey["scatter"] / survey["count"]
    sizes, directions = np.linalg.eigh(moments)
    return directions / np.sqrt(sizes + _RIDGE * np.median(np.diag(moments)) + 1e-6) @ directions.T


def evidence_sums(speech: Labelled, projection: Floats, num_bases: int, transitions: bool) -> Sums:
    """For each weight but the biases, the sum of its feature's squares along the aligned path."""
    dimension = projection.shape[1]
    totals = [np.zeros((rows, num_bases)) for rows in (dimension, *[2 * dimension * transitions] * 2)]
    for frames, offsets, bases, steps in speech.blocks(projection):
        squares, path = np.square(frames), np.zeros((len(frames), 2, num_bases), frames.dtype)
        path[np.arange(len(frames)), steps, bases] = 1
        own = feature_totals(path, squares, boundary_features(squares, offsets, transitions), offsets)
        totals = [total + each for total, each in zip(totals, own, strict=True)]
    return Sums.of(None, **dict(zip(Weights._fields, totals, strict=False)))


def fit_weights(
    likelihood: Callable[[Weights], Sums],
    survey: Sums,
    evidence: Sums,
    pairs: Ints,
    settings: CrfSettings,
    on_step: Callable[[float], None],
) -> Weights:
    """Weights for the plain features. `likelihood` and `evidence` are those of the whitened ones.

    `on_step` hears the log-likelihood of a frame, less its share of the penalty.
    """
    from scipy.optimize import OptimizeResult, minimize

    white, frames, num_bases = whitening(survey), float(survey["count"]), len(survey["stays"])
    entries = entry_senones(pairs, num_bases)
    counts = np.bincount(entries.ravel(), survey["changes"].ravel(), 2 * num_bases + len(pairs))
    counts[LATER : 2 * num_bases : 2] = survey["stays"]
    matrices = [evidence[name] for name in Weights._fields[:-1]]
    curvatures = [each + _LEAST_EVIDENCE * each.mean(axis=1, keepdims=True) for each in matrices]
    scales = (_flat([*curvatures, counts]) + settings.l2) ** -0.5
    shapes = [each.shape for each in (*matrices, counts)]

    def shaped(vector: Floats) -> Weights:
        parts = np.split(vector, offsets_of([np.prod(shape) for shape in shapes])[1:-1])
        return Weights(*(part.reshape(shape) for part, shape in zip(parts, shapes, strict=True)))

    def cost(point: Floats) -> tuple[float, Floats]:
        weights = shaped(point * scales)
        sums, plain = likelihood(_single(weights)), _times(white, weights)
        gradient = settings.l2 * _flat(_times(white, plain)) - _flat(sums[name] for name in Weights._fields)
        return settings.l2 * np.square(_flat(plain)).sum() / 2 - float(sums["likelihood"]), gradient * scales

    def stepped(intermediate_result: OptimizeResult) -> None:
        on_step(-intermediate_result.fun / frames)

    # It starts as the Markov chain of the aligned phones.
    start, occupancy = shaped(np.zeros(len(scales))), survey["stays"] + survey["changes"].sum(axis=1) + 1
    chances = np.bincount(entries.ravel(), np.repeat(occupancy, num_bases), len(counts))
    chances[LATER : 2 * num_bases : 2] = occupancy
    start.biases[:] = np.log((counts + 0.5) / (chances + 1))
    options = {"maxiter": settings.iterations, "maxcor": _MEMORY, "ftol": 1e-6}
    best = minimize(cost, _flat(start) / scales, jac=True, method="L-BFGS-B", callback=stepped, options=options)
    return _single(_times(white, shaped(best.x * scales)))


def _flat(arrays: Iterable[Floats]) -> Floats:
    return np.concatenate([each.ravel() for each in arrays])


def _single(weights: Weights) -> Weights:
    return Weights(*(each.astype(np.float32) for each in weights))


def _times(matrix: Floats, weights: Weights) -> Weights:
    """The weights that do to frames what these do to `frames @ matrix`."""
    state, enter, leave = (
        (matrix @ each.reshape(-1, len(matrix), each.shape[1])).reshape(each.shape) for each in weights[:-1]
    )
    return Weights(state, enter, leave, weights.biases)
