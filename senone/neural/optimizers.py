"""The optimisers."""

import math
from collections.abc import Iterable
from typing import Any

import torch
from torch import Tensor, nn

from senone.neural.settings import TrainingSettings

_MOMENTUM = 0.95
_ADAM_SIZE = 0.2  # The root mean square of Adam's typical update, so that one learning rate suits both.
_POLYNOMIAL, _ROUNDS = (3.4445, -4.7750, 2.0315), 5  # Drives singular values from 0.002 up to about 1.
_MOST_ROWS = 128  # Larger matrices are orthogonalised in blocks, as the cost grows with the square of this.
_BY_ROW = ("output.", "embedding.")  # Their rows belong to single classes, which are learnt at their own pace.


def make_optimizers(settings: TrainingSettings, network: nn.Module) -> list[torch.optim.Optimizer]:
    """Each of the network's parameters belongs to one of these."""
    tensors = {name: tensor for name, tensor in network.named_parameters() if tensor.requires_grad}
    hidden = [name for name, tensor in tensors.items() if tensor.ndim > 1 and not name.startswith(_BY_ROW)]
    orthogonal = [tensors.pop(name) for name in hidden] if settings.optimizer == "muon" else []
    groups: list[dict[str, object]] = [
        {"params": [tensor for tensor in tensors.values() if tensor.ndim > 1]},
        {"params": [tensor for tensor in tensors.values() if tensor.ndim == 1], "weight_decay": 0.0},
    ]
    rate, decay = settings.learning_rate, settings.weight_decay
    if settings.optimizer == "sgd":
        return [torch.optim.SGD(groups, rate, weight_decay=decay)]
    adam = torch.optim.AdamW(groups, rate, betas=(0.9, 0.98), weight_decay=decay)
    return [adam, Muon(orthogonal, rate, decay)] if orthogonal else [adam]


class Muon(torch.optim.Optimizer):
    """Momentum whose singular values are all set to one (Jordan and others, 2024).

    Like Kaldi's natural gradient, it keeps a few strong directions from setting the pace of the rest.
    """

    def __init__(self, matrices: Iterable[Tensor], rate: float, weight_decay: float) -> None:
        super().__init__(matrices, {"lr": rate, "weight_decay": weight_decay})

    @torch.no_grad()
    def step(self, closure: Any = None) -> Any:
        (group,) = self.param_groups
        for weight in group["params"]:
            state = self.state[weight]
            if not state:
                state["momentum"] = torch.zeros_like(weight)
            ahead = weight.grad.add(state["momentum"].mul_(_MOMENTUM).add_(weight.grad), alpha=_MOMENTUM)
            weight.mul_(1 - group["lr"] * group["weight_decay"])
            weight.add_(orthogonalise(ahead.flatten(1)).view_as(weight), alpha=-_ADAM_SIZE * group["lr"])


def orthogonalise(matrix: Tensor) -> Tensor:
    """About the nearest matrix with orthogonal rows or columns, scaled to a root mean square of about one."""
    if len(matrix) > matrix.shape[1]:
        return orthogonalise(matrix.T).T.contiguous()
    count = next(n for n in range(-(-len(matrix) // _MOST_ROWS), len(matrix) + 1) if len(matrix) % n == 0)
    blocks = matrix.reshape(count, -1, matrix.shape[1])
    blocks = blocks / (torch.linalg.vector_norm(blocks, dim=(1, 2), keepdim=True) + 1e-20)
    # Newton-Schulz iteration. It multiplies the rows by polynomials of their Gram matrix, so it can run on that alone.
    gram, product = blocks @ blocks.mT, None
    for rounds_left in reversed(range(_ROUNDS)):
        factor = torch.baddbmm(gram, gram, gram, beta=_POLYNOMIAL[1], alpha=_POLYNOMIAL[2])
        factor.diagonal(dim1=1, dim2=2).add_(_POLYNOMIAL[0])
        product = factor if product is None else factor @ product
        if rounds_left:
            gram = factor @ gram @ factor
    assert product is not None
    return (product.mul_(math.sqrt(matrix.shape[1])) @ blocks).reshape(matrix.shape)
