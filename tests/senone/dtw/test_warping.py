import doctest

import dtw
import numpy as np
import pytest
from dtaidistance import dtw_ndim
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.spatial.distance import cdist

from senone.dtw import warping as module
from senone.dtw.kernels import DISTANCES, FrameTable, prepared
from senone.dtw.settings import Warping
from senone.dtw.warping import all_pairs, distance, warp
from senone.errors import InputError

SLOPES = {0: "P0", 0.5: "P05", 1: "P1", 2: "P2"}
PATTERNS = {(steps, slope): steps + name for steps in ("symmetric", "asymmetric") for slope, name in SLOPES.items()}
PATTERNS |= {("plain", 0): "symmetric1", ("skipping", 0): "asymmetric"}


def widened(rows, columns, query_size, reference_size, window_size):
    longer = reference_size - query_size
    return (columns - rows <= window_size + max(longer, 0)) & (rows - columns <= window_size + max(-longer, 0))


def itakura(rows, columns, query_size, reference_size):
    """Its releases for NumPy 1 apply the formula of R's package, which counts from 1, to indices from 0."""
    shift = 0 if dtw.itakuraWindow(0, 0, 1, 1) else 1
    return dtw.itakuraWindow(rows + shift, columns + shift, query_size, reference_size)


def reference(query, template, warping):
    """What dtw-python finds, or None if it finds no path."""
    window = {"band": "sakoechiba", "widened_band": widened, "itakura": itakura}.get(warping.window, warping.window)
    arguments = {"window_size": warping.band} if "band" in warping.window else {}
    local = cdist(query, template, warping.distance)  # It would take a sequence of one frame for a column.
    try:
        return dtw.dtw(local, None, None, PATTERNS[warping.steps, warping.slope], window, arguments)
    except ValueError as error:
        assert "No warping path" in str(error)
        return None


def sequences(seed, count, longest=24):
    rng = np.random.default_rng(seed)
    dimension = rng.integers(2, 10)
    return [rng.normal(size=(rng.integers(1, longest), dimension)) for _ in range(count)]


warpings = st.builds(
    lambda pattern, **others: Warping(steps=pattern[0], slope=pattern[1], **others),
    st.sampled_from(list(PATTERNS)),
    distance=st.sampled_from(DISTANCES),
    window=st.sampled_from(["none", "band", "widened_band", "itakura"]),
    band=st.integers(0, 10),
)


@settings(derandomize=True, deadline=None, max_examples=400)
@given(warpings, st.integers(0, 10**6))
def test_distances_and_paths_are_those_of_dtw_python(warping, seed):
    query, template = sequences(seed, 2)
    found, expected = warp(query, template, warping), reference(query, template, warping)
    assert distance(query, template, warping) == found.distance
    if expected is None:
        assert found.distance == np.inf and not len(found.path)
        return
    assert found.distance == pytest.approx(expected.distance, rel=1e-12)
    assert found.path.T.tolist() == [expected.index1.tolist(), expected.index2.tolist()]
    if warping.steps != "plain":
        assert found.normalised == pytest.approx(expected.normalizedDistance, rel=1e-12)


@settings(derandomize=True, deadline=None, max_examples=40)
@given(warpings, st.integers(0, 10**6))
def test_all_pairs_are_the_pairs_one_by_one(warping, seed):
    series = sequences(seed, 90, longest=40 if seed % 2 else 12)
    table = all_pairs(series, warping=warping, normalised=True, workers=2)
    rows = [0, 41, 89]
    expected = [[warp(series[row], each, warping).normalised for each in series] for row in rows[:1]]
    np.testing.assert_allclose(table[:1], expected, rtol=1e-12)
    single = [each.astype(np.float32) for each in series]
    some = all_pairs([single[row] for row in rows], single, warping, normalised=True)
    np.testing.assert_allclose(some, table[rows], rtol=1e-4)


def test_plain_steps_in_a_widened_band_are_those_of_dtaidistance():
    series = sequences(0, 30)
    ours = all_pairs(series, warping=Warping(distance="sqeuclidean", steps="plain", window="widened_band", band=3))
    np.testing.assert_allclose(np.sqrt(ours), dtw_ndim.distance_matrix_fast(series, window=4, parallel=False))


@pytest.mark.parametrize("name", DISTANCES)
def test_a_table_of_local_distances(name):
    frames = np.random.default_rng(0).normal(size=(300, 5)).astype(np.float32)
    table = FrameTable(prepared(frames, name), name)(prepared(frames[:7], name))
    np.testing.assert_allclose(table[:, :300], cdist(frames[:7], frames, name), atol=1e-5, rtol=1e-5)


def test_a_penalty_is_paid_for_each_straight_branch():
    assert warp([1, 1, 1, 1], [1, 1], penalty=0.5).distance == 1


def test_long_sequences_in_a_band():
    wave = np.sin(np.arange(20_000) / 7)
    match = warp(wave, np.append(wave[:1].repeat(3), wave), Warping(window="band", band=4))
    assert match.distance == 0 and match.path[-1].tolist() == [19_999, 20_002]


def test_the_example():
    assert doctest.testmod(module) == (0, 2)


@pytest.mark.parametrize(
    ("template", "message"),
    [([], "not empty"), ([1, np.nan], "finite"), (["a"], "real numbers"), ([[1, 2]], "differ in dimension: 1, 2")],
)
def test_bad_sequences_are_refused(template, message):
    with pytest.raises(InputError, match=message):
        distance([1, 2], template)


def test_limits():
    assert all_pairs([], [[1]]).shape == (0, 1)
    with pytest.raises(InputError, match="over the limit"):
        warp(np.zeros(50_000), np.zeros(50_000))
    with pytest.raises(ValueError, match="the slope constraint is"):
        Warping(slope=3)
