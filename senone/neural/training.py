"""The training loop of every network."""

import copy
import hashlib
import math
import time
from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn

from senone.arrays import Floats
from senone.errors import InputError
from senone.neural.augmentation import augment
from senone.neural.checkpoints import Checkpoints, EpochReport
from senone.neural.device import choose_device, mixed_precision
from senone.neural.examples import NO_TARGET, Batch, Example, Tape, split_held_out
from senone.neural.network import Architecture, Network
from senone.neural.schedule import learning_rate
from senone.neural.scorer import NetworkScorer
from senone.neural.settings import NeuralSettings
from senone.neural.sizes import Sizes, choose_sizes

__all__ = ["EpochReport", "Example", "train_network"]

_UPDATES_PER_AVERAGE = 4  # Successive weights hardly differ, so averaging fewer of them loses nothing.


def train_network(
    settings: NeuralSettings,
    examples: Sequence[Example],
    num_targets: int,
    checkpoints: Path,
    on_epoch: Callable[[EpochReport], None],
) -> NetworkScorer:
    """Train on frame targets, resuming from the folder `checkpoints`; `on_epoch` also hears of epochs done before.

    On the same CPU with the same number of threads, a resumed run gives the same bits as an unbroken one.
    """
    examples = [example for example in examples if len(example.targets)]
    if not examples:
        raise InputError("There are no aligned frames to train a network on.")
    log_priors = _log_priors(examples, num_targets)
    trainer = _Trainer(settings, examples, log_priors)
    store = Checkpoints(checkpoints, trainer.job())
    reports: list[EpochReport] = []
    if saved := store.newest():
        tensors, reports = saved
        trainer.restore(tensors)
    for report in reports:
        on_epoch(report)
    while len(reports) < trainer.sizes.epochs:
        reports.append(trainer.run_epoch([report.held_out_accuracy for report in reports]))
        store.save(trainer.state(), reports)
        on_epoch(reports[-1])
    return NetworkScorer(trainer.average, log_priors)


def _log_priors(examples: Sequence[Example], num_targets: int) -> Floats:
    counts = np.bincount(np.concatenate([example.targets for example in examples]), minlength=num_targets) + 1
    if len(counts) > num_targets:
        raise ValueError(f"target {len(counts) - 1} is not below num_targets, {num_targets}")
    return np.log(counts / counts.sum())


def _optimizer(settings: NeuralSettings, network: Network) -> torch.optim.Optimizer:
    groups: list[dict[str, object]] = [
        {"params": [tensor for tensor in network.parameters() if tensor.ndim > 1]},
        {"params": [tensor for tensor in network.parameters() if tensor.ndim == 1], "weight_decay": 0.0},
    ]
    if settings.optimizer == "sgd":
        return torch.optim.SGD(groups, settings.learning_rate, weight_decay=settings.weight_decay)
    return torch.optim.AdamW(groups, settings.learning_rate, betas=(0.9, 0.98), weight_decay=settings.weight_decay)


class _Trainer:
    """A network, the running average of its weights, its optimiser and its data."""

    def __init__(self, settings: NeuralSettings, examples: Sequence[Example], log_priors: Floats) -> None:
        train, held_out = split_held_out(examples, settings.held_out)
        self.settings = settings
        self.num_frames = sum(len(example.targets) for example in train)
        self.sizes: Sizes = choose_sizes(settings, self.num_frames)
        self.device = choose_device(settings.device)
        self.network = Network(
            Architecture(
                input_dim=examples[0].frames.shape[1],
                num_targets=len(log_priors),
                contexts=settings.layer_contexts(),
                width=self.sizes.width,
                activation=settings.activation,
                batch_norm=settings.batch_norm,
            )
        )
        self.network.initialise(torch.from_numpy(log_priors), torch.Generator().manual_seed(settings.seed))
        self.network.to(self.device)
        self.average = copy.deepcopy(self.network).eval().requires_grad_(False)
        self.optimizer = _optimizer(settings, self.network)
        layout = (self.network.context, self.sizes.chunk_targets, settings.frame_step)
        self.train, self.held_out = Tape(train, *layout), Tape(held_out, *layout)

    def job(self) -> str:
        """A digest of all that decides the result, but for the device: a job may move to another."""
        settings = self.settings.model_dump_json(exclude={"device"})
        parts = (settings, self.network.architecture, self.sizes, self.train.checksum(), self.held_out.checksum())
        return hashlib.sha256(repr(parts).encode()).hexdigest()

    def run_epoch(self, accuracies: list[float]) -> EpochReport:
        """The epoch after those whose held-out accuracies are given."""
        settings, started, done = self.settings, time.perf_counter(), len(accuracies)
        # The seed and the epoch are the whole random state, and no other thread shares these generators.
        random = np.random.default_rng([settings.seed, done])
        dropout_random = torch.Generator(self.device).manual_seed(int(random.integers(2**63)))
        updates = self.train.num_batches(self.sizes.batch_chunks)
        batches = self.train.shuffled(self.sizes.batch_chunks, settings.augmentation.tempo, random)
        total_loss, total_targets = torch.zeros((), device=self.device), 0
        for update, batch in enumerate(batches, start=done * updates + 1):
            rate = learning_rate(settings, update / (updates * self.sizes.epochs), accuracies)
            augment(batch.frames, settings.augmentation, random)
            total_loss += self._update(batch, rate, dropout_random)
            total_targets += int(np.count_nonzero(batch.targets != NO_TARGET))
            if update % _UPDATES_PER_AVERAGE == 0 or update % updates == 0:
                self._update_average(update)
        train_loss = total_loss.item() / max(1, total_targets)
        seconds = time.perf_counter() - started
        held_out_loss, accuracy = self._evaluate()
        if not math.isfinite(train_loss + held_out_loss):
            raise InputError(f"Training diverged in epoch {done + 1}. Lower learning_rate ({settings.learning_rate}).")
        return EpochReport(
            epoch=done + 1,
            epochs=self.sizes.epochs,
            train_loss=train_loss,
            held_out_loss=held_out_loss,
            held_out_accuracy=accuracy,
            learning_rate=rate,
            frames_per_second=self.num_frames / seconds,
        )

    def _update(self, batch: Batch, rate: float, random: torch.Generator) -> Tensor:
        frames, targets = self._tensors(batch)
        with mixed_precision(self.device):
            logits = self.network(frames, self.settings.frame_step, self.settings.dropout, random)
        loss = nn.functional.cross_entropy(logits.flatten(0, 1).float(), targets, reduction="sum")
        self.optimizer.zero_grad(set_to_none=True)
        (loss / len(targets)).backward()
        for group in self.optimizer.param_groups:
            group["lr"] = rate
        self.optimizer.step()
        return loss.detach()

    def _update_average(self, update: int) -> None:
        """A moving average whose memory grows with training, so that it always spans the same last share of it."""
        memory = self.settings.averaging * update / _UPDATES_PER_AVERAGE
        for average, current in zip(
            self.average.state_dict().values(), self.network.state_dict().values(), strict=True
        ):
            if average.is_floating_point():
                average.lerp_(current, 1 / max(1.0, memory))

    def _evaluate(self) -> tuple[float, float]:
        loss, correct, count = 0.0, 0, 0
        for batch in self.held_out.in_order(self.sizes.batch_chunks):
            frames, targets = self._tensors(batch)
            logits = self.average(frames, self.settings.frame_step).flatten(0, 1)
            loss += nn.functional.cross_entropy(logits, targets, reduction="sum").item()
            correct += int((logits.argmax(dim=1) == targets).sum())
            count += int((targets != NO_TARGET).sum())
        return loss / count, correct / count

    def _tensors(self, batch: Batch) -> tuple[Tensor, Tensor]:
        frames, targets = torch.from_numpy(batch.frames), torch.from_numpy(batch.targets).flatten()
        return frames.to(self.device, non_blocking=True), targets.to(self.device, non_blocking=True)

    def state(self) -> dict[str, Tensor]:
        tensors = self._models().state_dict()
        for index, moments in self.optimizer.state_dict()["state"].items():
            tensors |= {f"optimizer.{index}.{name}": value for name, value in moments.items() if value is not None}
        return {name: tensor.cpu().contiguous() for name, tensor in tensors.items()}

    def restore(self, tensors: dict[str, Tensor]) -> None:
        moments: dict[int, dict[str, Tensor]] = {}
        for key in [key for key in tensors if key.startswith("optimizer.")]:
            _, index, name = key.split(".")
            moments.setdefault(int(index), {})[name] = tensors.pop(key)
        self.optimizer.load_state_dict({**self.optimizer.state_dict(), "state": moments})
        self._models().load_state_dict(tensors)

    def _models(self) -> nn.Module:
        return nn.ModuleDict({"network": self.network, "average": self.average})
