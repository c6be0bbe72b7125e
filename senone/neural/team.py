"""Several processes that train one network, each on its share of every batch."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from datetime import timedelta
from functools import partial
from typing import Any, TypeVar

import numpy as np
import torch
from torch import Tensor, distributed, nn
from torch.nn.modules.batchnorm import _BatchNorm

Items = TypeVar("Items", bound=Sequence[Any] | np.ndarray | Tensor)

_SILENCE = timedelta(minutes=10)  # After this a rank counts as lost. It allows for writing a checkpoint.


class TeamBrokenError(Exception):
    """Another rank has gone."""


class Dismissed(BaseException):
    """Training is over and this rank is not the leader, which alone goes on to write the model."""


class Team:
    """One rank's view. Alone, every method leaves its argument as it is.

    Ranks find each other through the `store`. With `own_gpus`, no two of them share a GPU. `check` is called often, and
    may raise to stop the training.
    """

    def __init__(
        self,
        rank: int = 0,
        size: int = 1,
        store: Any = None,
        own_gpus: bool = False,
        check: Callable[[], None] = lambda: None,
    ) -> None:
        self.rank, self.size, self.check = rank, size, check
        self._store, self._own_gpus = store, own_gpus
        self._groups: dict[str, Any] = {}

    @property
    def leads(self) -> bool:
        return self.rank == 0

    def share(self, items: Items) -> Items:
        """This rank's. With fewer items than ranks some are taken twice, for every rank must take each step."""
        return items[self.rank % max(len(items), 1) :: self.size]  # type: ignore[return-value]

    def own(self, random: np.random.Generator) -> np.random.Generator:
        """From a generator that all ranks have, one that no other has."""
        return random if self.size == 1 else random.spawn(self.size)[self.rank]

    def total(self, *numbers: float) -> list[float]:
        """Each, summed over the ranks."""
        return self.add_up(torch.tensor(numbers, dtype=torch.float64)).tolist()

    def add_up(self, tensor: Tensor) -> Tensor:
        """In place, over the ranks."""
        if self.size > 1:
            if not self._groups:
                self._meet()
            backend = "nccl" if tensor.is_cuda and "nccl" in self._groups else "gloo"
            try:
                self._groups[backend].allreduce([tensor]).wait()
            except RuntimeError as error:
                raise TeamBrokenError(str(error)) from None
        return tensor

    def add_gradients(self, network: nn.Module) -> None:
        if self.size > 1:
            learning = [weight for weight in network.parameters() if weight.requires_grad]
            parts = [torch.zeros_like(weight) if weight.grad is None else weight.grad for weight in learning]
            totals = self.add_up(torch.cat([part.flatten() for part in parts]))
            for weight, total in zip(learning, totals.split([part.numel() for part in parts]), strict=True):
                weight.grad = total.view_as(weight)

    def follow_leader(self, tensors: Iterable[Tensor]) -> None:
        """Give these the leader's values."""
        for tensor in tensors:
            if self.size > 1 and tensor.is_floating_point():
                mine = tensor.flatten().clone()
                tensor.copy_(self.add_up(mine if self.leads else mine.zero_()).view(tensor.shape))

    def use(self, device: torch.device) -> None:
        """Sums on GPUs go through NCCL, if every rank has one to itself."""
        if self.size > 1 and self.total(device.type == "cuda" and self._own_gpus) == [self.size]:
            self._connect("nccl", distributed.ProcessGroupNCCL)

    @contextmanager
    def normalising(self, network: nn.Module) -> Iterator[None]:
        """Batch normalisation sees the whole batch meanwhile. Torch's own way to that needs GPUs."""
        norms = [module for module in network.modules() if isinstance(module, _BatchNorm) and self.size > 1]
        for norm in norms:
            norm.forward = partial(_normalise, self, norm)  # type: ignore[method-assign]
        try:
            yield
        finally:
            for norm in norms:
                del norm.forward

    def disband(self) -> None:
        """Closes the connections, so that no other rank waits for this one, which is alone from now on."""
        self._groups.clear()
        self.rank, self.size = 0, 1

    def _meet(self) -> None:
        """Loading may take one rank far longer than another, so all report here before any clock starts."""
        self._store.set(f"ready {self.rank}", b"yes")
        self._store.wait([f"ready {rank}" for rank in range(self.size)])
        self._connect("gloo", distributed.ProcessGroupGloo)

    def _connect(self, backend: str, group: Any) -> None:
        try:
            self._groups[backend] = group(distributed.PrefixStore(backend, self._store), self.rank, self.size, _SILENCE)
        except RuntimeError as error:
            raise TeamBrokenError(str(error)) from None


_TEAM: ContextVar[Team] = ContextVar("team")


def current_team() -> Team:
    return _TEAM.get(None) or Team()


@contextmanager
def playing_in(team: Team) -> Iterator[None]:
    token = _TEAM.set(team)
    try:
        yield
    finally:
        _TEAM.reset(token)
        team.disband()


class _Sum(torch.autograd.Function):
    """Over the ranks. Every rank's loss depends on the sum, so its gradient is such a sum too."""

    @staticmethod
    def forward(context: Any, team: Team, tensor: Tensor) -> Tensor:  # type: ignore[override]
        context.team = team
        return team.add_up(tensor.clone())

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> tuple[None, Tensor]:  # type: ignore[override]
        return None, context.team.add_up(gradient.clone())


def _normalise(team: Team, norm: Any, inputs: Tensor) -> Tensor:
    """Of (rows, units, ...)."""
    if not norm.training:
        return type(norm).forward(norm, inputs)
    units_last = inputs.movedim(1, -1)
    rows = units_last.flatten(0, -2).float()
    counts, sums, squares = _Sum.apply(
        team, torch.stack([torch.full_like(rows[0], len(rows)), rows.sum(dim=0), (rows * rows).sum(dim=0)])
    )
    mean = sums / counts
    variance = (squares / counts - mean * mean).clamp(min=0)
    with torch.no_grad():
        norm.running_mean.lerp_(mean, norm.momentum)
        norm.running_var.lerp_(variance * counts / (counts - 1), norm.momentum)
        norm.num_batches_tracked += 1
    scale = torch.rsqrt(variance + norm.eps) * (norm.weight if norm.affine else 1)
    outputs = torch.addcmul((norm.bias if norm.affine else 0) - mean * scale, rows, scale)
    return outputs.view_as(units_last).movedim(-1, 1).to(inputs.dtype)
