"""The training loop of every network."""

import copy
import hashlib
import math
import time
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextvars import copy_context
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple, Protocol, TypeVar

import numpy as np
import torch
from torch import Tensor, nn

from senone.errors import InputError
from senone.neural.checkpoints import Checkpoints, EpochReport
from senone.neural.device import choose_device, mixed_precision
from senone.neural.optimizers import make_optimizers
from senone.neural.schedule import learning_rate
from senone.neural.settings import TrainingSettings
from senone.neural.team import Dismissed, Team, TeamBrokenError, current_team

_UPDATES_PER_AVERAGE = 4  # Successive weights hardly differ, so averaging fewer of them loses nothing.

Model = TypeVar("Model", bound=nn.Module)
Item = TypeVar("Item")


class Assessment(NamedTuple):
    loss: Tensor  # Summed over the batch's targets.
    targets: int
    correct: float = 0  # How many the network gets right. Only held-out batches need this.


class Course(Protocol):
    """What a network learns: the data, its order and the loss. Batches are whatever `assess` takes.

    To gain from several workers, `shuffled` gives only `current_team().share` of each batch. All else describes the
    whole course, and is the same on every rank.
    """

    @property
    def size(self) -> int:
        """Frames or words that an epoch passes over."""

    @property
    def num_batches(self) -> int:
        """In each epoch."""

    def identity(self) -> object:
        """Its `repr` tells this course from any other, so that their checkpoints are not mixed up."""

    def shuffled(self, random: np.random.Generator) -> Iterable[Any]: ...

    def held_out(self) -> Iterable[Any]: ...

    def assess(self, network: Any, batch: Any, device: torch.device, random: torch.Generator | None) -> Assessment:
        """`random` is for dropout, and is None for a held-out batch."""


def train(
    network: Model,
    course: Course,
    settings: TrainingSettings,
    epochs: int,
    checkpoints: Path,
    on_epoch: Callable[[EpochReport], None],
) -> Model:
    """The averaged network, on the CPU. Resumes from the folder `checkpoints`; `on_epoch` hears of past epochs too.

    On the same CPU with the same number of threads, a resumed run gives the same bits as an unbroken one. Of a team,
    only the leader returns.
    """
    team = current_team()
    trainer = _Trainer(network, course, settings, epochs, team)
    # A job may move to another device.
    job = (settings.model_dump_json(exclude={"device"}), epochs, repr(network), course.identity())
    store = Checkpoints(checkpoints, hashlib.sha256(repr(job).encode()).hexdigest())
    reports: list[EpochReport] = []
    if saved := store.newest():
        tensors, reports = saved
        trainer.restore(tensors)
    done, squares = team.total(len(reports), len(reports) ** 2)
    if done**2 != squares * team.size:
        raise TeamBrokenError("The workers found different checkpoints.")
    for report in reports if team.leads else ():
        on_epoch(report)
    with team.normalising(network):
        while len(reports) < epochs:
            reports.append(trainer.run_epoch([report.held_out_accuracy for report in reports]))
            if team.leads:
                store.save(trainer.state(), reports)
                on_epoch(reports[-1])
    if not team.leads:
        raise Dismissed
    team.disband()
    network.cpu().load_state_dict(trainer.average.state_dict())
    return network.eval()


class _Trainer:
    """A network, the running average of its weights, and its optimisers."""

    def __init__(self, network: nn.Module, course: Course, settings: TrainingSettings, epochs: int, team: Team) -> None:
        self.course, self.settings, self.epochs, self.team = course, settings, epochs, team
        self.device = choose_device(settings.device)
        team.use(self.device)
        self.network = network.to(self.device).train()
        self.average = copy.deepcopy(self.network).eval().requires_grad_(False)
        self.optimizers = make_optimizers(settings, self.network)

    def run_epoch(self, accuracies: list[float]) -> EpochReport:
        """The epoch after those whose held-out accuracies are given."""
        settings, started, done = self.settings, time.perf_counter(), len(accuracies)
        # The seed and the epoch are the whole random state, and no other thread shares these generators.
        random = np.random.default_rng([settings.seed, done])
        dropout_random = torch.Generator(self.device).manual_seed(int(random.integers(2**63)) ^ self.team.rank)
        # Machines of different kinds round differently, and their copies would drift apart.
        self.team.follow_leader(self._models().state_dict().values())
        updates, batches = self.course.num_batches, self.course.shuffled(random)
        if self.device.type == "cuda":
            batches = _prefetched(batches)
        total_loss, total_targets = torch.zeros((), device=self.device), 0
        for update, batch in enumerate(batches, start=done * updates + 1):
            rate = learning_rate(settings, update / (updates * self.epochs), accuracies)
            loss, count, _ = self._update(batch, rate, dropout_random)
            total_loss, total_targets = total_loss + loss.detach(), total_targets + count
            if update % _UPDATES_PER_AVERAGE == 0 or update % updates == 0:
                self._update_average(update)
        loss_sum, targets = self.team.total(total_loss.item(), total_targets)
        train_loss = loss_sum / max(1, targets)
        seconds = time.perf_counter() - started
        held_out_loss, accuracy = self._evaluate()
        if not math.isfinite(train_loss + held_out_loss):
            raise InputError(f"Training diverged in epoch {done + 1}. Lower learning_rate ({settings.learning_rate}).")
        return EpochReport(
            epoch=done + 1,
            epochs=self.epochs,
            train_loss=train_loss,
            held_out_loss=held_out_loss,
            held_out_accuracy=accuracy,
            learning_rate=rate,
            frames_per_second=self.course.size / seconds,
        )

    def _update(self, batch: Any, rate: float, random: torch.Generator) -> Assessment:
        self.team.check()
        with mixed_precision(self.device, self.settings.mixed_precision):
            assessment = self.course.assess(self.network, batch, self.device, random)
        self.network.zero_grad(set_to_none=True)
        (targets,) = self.team.total(assessment.targets)
        (assessment.loss / max(targets, 1)).backward()
        self.team.add_gradients(self.network)
        for optimizer in self.optimizers:
            for group in optimizer.param_groups:
                group["lr"] = rate
            optimizer.step()
        return assessment

    def _update_average(self, update: int) -> None:
        """A moving average whose memory grows with training, so that it always spans the same last share of it."""
        memory = self.settings.averaging * update / _UPDATES_PER_AVERAGE
        for average, current in zip(
            self.average.state_dict().values(), self.network.state_dict().values(), strict=True
        ):
            if average.is_floating_point():
                average.lerp_(current, 1 / max(1.0, memory))

    def _evaluate(self) -> tuple[float, float]:
        results = [self.course.assess(self.average, batch, self.device, None) for batch in self.course.held_out()]
        loss, correct, targets = self.team.total(
            sum(each.loss.item() for each in results),
            sum(each.correct for each in results),
            sum(each.targets for each in results),
        )
        return loss / max(targets, 1), correct / max(targets, 1)

    def state(self) -> dict[str, Tensor]:
        tensors = self._models().state_dict()
        for number, optimizer in enumerate(self.optimizers):
            for index, moments in optimizer.state_dict()["state"].items():
                prefix = f"optimizer.{number}.{index}"
                tensors |= {f"{prefix}.{name}": value for name, value in moments.items() if value is not None}
        # Copies, because tied weights share their memory and safetensors refuses that.
        return {name: tensor.cpu().clone(memory_format=torch.contiguous_format) for name, tensor in tensors.items()}

    def restore(self, tensors: dict[str, Tensor]) -> None:
        moments: list[dict[int, dict[str, Tensor]]] = [{} for _ in self.optimizers]
        for key in [key for key in tensors if key.startswith("optimizer.")]:
            _, number, index, name = key.split(".")
            moments[int(number)].setdefault(int(index), {})[name] = tensors.pop(key)
        for optimizer, own in zip(self.optimizers, moments, strict=True):
            optimizer.load_state_dict({**optimizer.state_dict(), "state": own})
        self._models().load_state_dict(tensors)

    def _models(self) -> nn.Module:
        return nn.ModuleDict({"network": self.network, "average": self.average})


def _prefetched(items: Iterable[Item]) -> Iterator[Item]:
    """Each item is made while the one before it is used, so that a GPU does not wait for it."""
    take, context = partial(next, iter(items), None), copy_context()
    with ThreadPoolExecutor(1) as pool:
        coming = pool.submit(context.run, take)
        while (item := coming.result()) is not None:
            coming = pool.submit(context.run, take)
            yield item
