import numpy as np

from senone.scoring.tuning import GRID, choose_weights


def test_a_broad_valley_beats_a_lucky_point():
    errors = np.array([50 + abs(weight - 12) + 4 * abs(penalty - 0.5) for weight, penalty in GRID])
    errors[GRID.index((22, 2))] = 49
    assert choose_weights(errors, 10) == (12, 0.5)


def test_without_evidence_the_search_weight_stands():
    assert choose_weights(np.zeros(len(GRID)), 10) == (10, 0)
