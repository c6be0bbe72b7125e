"""Maximising the conditional likelihood by L-BFGS."""

from collections.abc import Callable, Iterable

import numpy as np

from senone.arrays import Floats, Ints, offsets_of
from senone.crf.likelihood import Labelled
from senone.crf.model import FIRST, LATER, Weights, boundary_features, entry_senones, feature_totals
from senone.crf.settings import CrfSettings
from senone.sums import Sums

_MATRICES = Weights._fields[:-1]
# About what each aligned phone adds to the curvature: for what is summed over its frames, and for what counts once.
_PER_FRAME, _PER_PHONE = 12.0, 0.2
_FIRST_CONTRAST = 3.0  # The nats by which a frame favours its phone at the start.
_MEMORY = 30


def survey_sums(speech: Labelled, projection: Floats, num_bases: int, transitions: bool) -> Sums:
    """How often each phone stays and changes, each feature's aligned total, and the scatters of the features."""
    dimension = projection.shape[1]
    wide = 2 * dimension * transitions
    scatter, boundary_scatter = np.zeros((dimension, dimension)), np.zeros((wide, wide))
    totals = [np.zeros((rows, num_bases)) for rows in (dimension, wide, wide)]
    for frames, offsets, bases, steps in speech.blocks(projection):
        path = np.zeros((len(frames), 2, num_bases), frames.dtype)
        path[np.arange(len(frames)), steps, bases] = 1
        boundaries = boundary_features(frames, offsets, transitions)
        own = feature_totals(path, frames, boundaries, offsets)
        totals = [total + each for total, each in zip(totals, own, strict=True)]
        scatter += frames.T @ frames
        boundary_scatter += boundaries[steps == FIRST].T @ boundaries[steps == FIRST]
    stays = np.bincount(speech.bases[speech.steps == LATER], minlength=num_bases)
    features = dict(zip(_MATRICES, totals, strict=True), scatter=scatter, boundary_scatter=boundary_scatter)
    return Sums.of(None, count=len(speech.frames), stays=stays, changes=speech.changes(num_bases), **features)


def fit_weights(
    likelihood: Callable[[Weights], Sums],
    survey: Sums,
    pairs: Ints,
    settings: CrfSettings,
    on_step: Callable[[float], None],
) -> Weights:
    """`on_step` hears the log-likelihood of a frame, less its share of the penalty."""
    from scipy.optimize import OptimizeResult, minimize

    start, precisions = _first_weights(survey, pairs), prior_precisions(settings)
    axes = _Axes(survey, pairs, precisions)

    def weights_at(point: Floats) -> Weights:
        return Weights(
            *((first + step).astype(np.float32) for first, step in zip(start, axes.step(point), strict=True))
        )

    def cost(point: Floats) -> tuple[float, Floats]:
        sums = likelihood(weights := weights_at(point))
        pulls = {name: precisions[name] * each for name, each in weights._asdict().items()}
        gradient = Weights(*(pull - sums[name] for name, pull in pulls.items()))
        penalty = (_flat(pulls.values()) * _flat(weights)).sum(dtype=np.float64) / 2
        return penalty - float(sums["likelihood"]), axes.slopes(gradient)

    def stepped(intermediate_result: OptimizeResult) -> None:
        on_step(-intermediate_result.fun / float(survey["count"]))

    options = {"maxiter": settings.iterations, "maxcor": _MEMORY, "ftol": 1e-7}
    origin = np.zeros(len(_flat(start)))
    return weights_at(minimize(cost, origin, jac=True, method="L-BFGS-B", callback=stepped, options=options).x)


def prior_precisions(settings: CrfSettings) -> dict[str, float]:
    """For each array of weights."""
    return dict.fromkeys(Weights._fields, settings.l2) | dict.fromkeys(("enter", "leave"), settings.transition_l2)


def _first_weights(survey: Sums, pairs: Ints) -> Weights:
    """The Markov chain of the aligned phones, with a least-squares guess of each frame's phone."""
    scatter, occupancy = survey["scatter"], survey["stays"] + survey["changes"].sum(axis=1) + 1
    state = np.linalg.solve(scatter + 1e-3 * survey["count"] * np.eye(len(scatter)), survey["state"])
    counts = _by_senone(survey["changes"], survey["stays"], pairs)
    chances = _by_senone(np.repeat(occupancy[:, None], len(occupancy), axis=1), occupancy, pairs)
    return Weights(
        _FIRST_CONTRAST * state, 0 * survey["enter"], 0 * survey["leave"], np.log((counts + 0.5) / (chances + 1))
    )


def _by_senone(changes: Floats, stays: Floats, pairs: Ints) -> Floats:
    """(senones,) totals of (bases, bases) and (bases,) values."""
    totals = np.bincount(entry_senones(pairs, len(stays)).ravel(), changes.ravel(), 2 * len(stays) + len(pairs))
    totals[LATER : 2 * len(stays) : 2] = stays
    return totals.astype(np.float64)


class _Axes:
    """Coordinates in which the cost curves about equally in all directions. L-BFGS then needs far fewer steps."""

    def __init__(self, survey: Sums, pairs: Ints, l2: dict[str, float]) -> None:
        said = survey["changes"].sum(axis=0) + 1
        at_boundaries = _PER_PHONE, said, survey["boundary_scatter"]
        kinds = (_PER_FRAME, survey["stays"] + said, survey["scatter"]), at_boundaries, at_boundaries
        self._matrices = [
            _MatrixAxes(scatter / count.sum(), survey[name] / count, share * said, l2[name])
            for name, (share, count, scatter) in zip(_MATRICES, kinds, strict=True)
        ]
        self._biases = (_by_senone(_PER_PHONE * survey["changes"], _PER_FRAME * said, pairs) + l2["biases"]) ** -0.5
        self._bounds = offsets_of([survey[name].size for name in _MATRICES])[1:]

    def step(self, point: Floats) -> list[Floats]:
        """The change of each array of weights."""
        *parts, biases = np.split(point, self._bounds)
        return [*(axes.step(part) for axes, part in zip(self._matrices, parts, strict=True)), biases * self._biases]

    def slopes(self, gradient: Weights) -> Floats:
        parts = (axes.slopes(each) for axes, each in zip(self._matrices, gradient, strict=False))
        return _flat([*parts, gradient.biases * self._biases])


class _MatrixAxes:
    """A phone's weights are taken to curve as `evidence * (moments + outer(mean, mean)) + l2`."""

    def __init__(self, moments: Floats, means: Floats, evidence: Floats, l2: float) -> None:
        """`moments` are (features, features), `means` (features, bases) and `evidence` (bases,)."""
        sizes, self._rotation = np.linalg.eigh(moments)
        self._scales = (np.outer(sizes.clip(0), evidence) + l2) ** -0.5
        self._means = np.sqrt(evidence) * self._scales * (self._rotation.T @ means)
        stretch = np.sqrt(1 + np.square(self._means).sum(axis=0))
        self._shrink = 1 / (stretch * (stretch + 1))

    def step(self, point: Floats) -> Floats:
        return self._rotation @ (self._scales * self._shrunk(point.reshape(self._means.shape)))

    def slopes(self, gradient: Floats) -> Floats:
        return self._shrunk(self._scales * (self._rotation.T @ gradient))

    def _shrunk(self, columns: Floats) -> Floats:
        """Each times the inverse square root of `1 + outer(mean, mean)`."""
        return columns - self._means * self._shrink * (self._means * columns).sum(axis=0)


def _flat(arrays: Iterable[Floats]) -> Floats:
    return np.concatenate([each.ravel() for each in arrays])
