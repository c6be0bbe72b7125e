import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from senone.sums import Sums


@settings(derandomize=True, deadline=None)
@given(st.lists(st.floats(-1e9, 1e9), min_size=1, max_size=20), st.randoms(use_true_random=False))
def test_a_total_has_the_same_bits_in_any_order(values, random):
    parts = [Sums.of(value=value) for value in values]
    total = sum(parts[1:], parts[0])["value"]
    random.shuffle(parts)
    assert sum(parts[1:], parts[0])["value"] == total
    np.testing.assert_allclose(total, sum(values), atol=1e-3)
