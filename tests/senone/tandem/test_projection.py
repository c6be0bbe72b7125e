import numpy as np
import pytest

from senone.tandem.projection import chosen_columns, moment_sums, principal_components


@pytest.mark.parametrize(("inputs", "wanted"), [("phones", [0, 1, 2]), ("phonological", [3, 4, 5, 6, 7])])
def test_the_components_are_the_singular_vectors_of_the_chosen_columns(inputs, wanted):
    random = np.random.default_rng(0)
    frames = random.normal(size=(500, 8)) @ random.normal(size=(8, 8)) + 5
    sums = moment_sums(frames[:200]) + moment_sums(frames[200:])

    found = frames @ principal_components(sums, chosen_columns(np.array([0, 3, 5, 8]), inputs), 2)

    vectors = np.linalg.svd(frames[:, wanted] - frames[:, wanted].mean(axis=0), full_matrices=False)[0][:, :2]
    np.testing.assert_allclose(np.abs(found - found.mean(axis=0)), np.abs(vectors) * np.sqrt(500), atol=1e-4)


def test_directions_without_variance_are_left_out():
    frames = np.random.default_rng(0).normal(size=(500, 2)) @ [[1, 0, 1, 0], [0, 1, 1, 0]]

    assert principal_components(moment_sums(frames), slice(0, 4), None).shape == (4, 2)
