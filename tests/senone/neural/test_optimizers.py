import pytest
import torch

from senone.neural.optimizers import orthogonalise


@pytest.mark.parametrize("shape", [(8, 50), (50, 8), (1, 9), (40, 300)])
def test_orthogonalising_keeps_the_singular_vectors_and_levels_the_values(shape):
    random = torch.Generator().manual_seed(0)
    left, _, right = torch.linalg.svd(torch.randn(shape, generator=random), full_matrices=False)
    matrix = left * torch.logspace(-3, -5, min(shape)) @ right
    core = left.T @ orthogonalise(matrix) @ right.T / max(shape) ** 0.5
    assert 0.65 < core.diag().min() <= core.diag().max() < 1.25
    torch.testing.assert_close(core, core.diag().diag(), atol=0.02, rtol=0)


@pytest.mark.parametrize("shape", [(256, 300), (257, 300), (600, 200)])
def test_large_matrices_keep_their_size_and_direction(shape):
    matrix = torch.randn(shape, generator=torch.Generator().manual_seed(0))
    result = orthogonalise(matrix)
    assert 0.65 < result.square().mean().sqrt() < 1.25
    assert torch.cosine_similarity(result.flatten(), matrix.flatten(), dim=0) > 0.85


def test_no_gradient_gives_no_update():
    assert not orthogonalise(torch.zeros(4, 6)).any()
