"""Boosted MMI (Povey and others, 2008) and state-level minimum Bayes risk (Kingsbury, 2009), for any scorer."""

from typing import Literal, NamedTuple

from senone.arrays import Floats
from senone.sequence.lattice import StateLattice, forward_backward

CriterionName = Literal["bmmi", "smbr"]


class Verdict(NamedTuple):
    objective: float  # To be raised: the reference's log posterior, or `correct`.
    gradient: Floats  # (cells,) by the scores divided by the LM weight
    correct: float  # The expected number of rows in the reference's senone.


class Criterion(NamedTuple):
    name: CriterionName
    lm_weight: float
    boost: float = 0  # For each row in a wrong senone.

    def __call__(self, lattice: StateLattice, scores: Floats) -> Verdict:
        """From the (cells,) log-likelihoods, which may be off by a constant a row."""
        scaled, right = scores.astype(float) / self.lm_weight, (1 - lattice.errors).astype(float)
        if self.name == "smbr":
            rivals = forward_backward(lattice.paths, scaled, right)
            return Verdict(rivals.gain, rivals.slopes, rivals.gain)
        rivals = forward_backward(lattice.paths, scaled + self.boost * lattice.errors, right)
        said = scaled[lattice.reference].sum() - lattice.reference_costs.sum(dtype=float)
        gradient = -rivals.occupancies
        gradient[lattice.reference] += 1
        return Verdict(said - rivals.log_total, gradient, rivals.gain)
