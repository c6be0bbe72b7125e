"""How much an error rate owes to the choice of test utterances (Bisani and Ney, 2004)."""

import numpy as np

from senone.arrays import Ints

_RESAMPLES = 2000


def bootstrap_interval(errors: Ints, words: Ints) -> tuple[float, float]:
    """The 95% interval of `errors.sum() / words.sum()` when utterances are drawn again. Both are (utterances,)."""
    if not len(errors):
        return 0.0, 0.0
    # Utterances with the same counts are interchangeable, so the work does not grow with their number.
    kinds, tallies = np.unique(np.stack([errors, words], axis=1), axis=0, return_counts=True)
    draws = np.random.default_rng(0).multinomial(len(errors), tallies / len(errors), size=_RESAMPLES)
    drawn_errors, drawn_words = (draws @ kinds).T
    low, high = np.quantile(drawn_errors / np.maximum(drawn_words, 1), [0.025, 0.975])
    return float(low), float(high)
