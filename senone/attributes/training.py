"""Teaching one MLP the phones of aligned speech, and another their phonological features."""

from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

import numpy as np
import torch
from torch import nn

from senone.arrays import Ints
from senone.attributes.detectors import PHONE, Description, Detectors, Mlp
from senone.attributes.settings import AttributeSettings
from senone.attributes.table import Targets
from senone.errors import InputError
from senone.features.settings import FeatureSettings
from senone.neural.augmentation import Spectrum, augment
from senone.neural.checkpoints import EpochReport
from senone.neural.examples import Batch, Example, Tape, split_held_out
from senone.neural.network import Architecture, Network
from senone.neural.sizes import choose_sizes
from senone.neural.team import current_team
from senone.neural.training import Assessment, train

_IGNORED = -100  # By torch's losses.


def train_detectors(
    settings: AttributeSettings,
    examples: Sequence[Example],
    phones: tuple[str, ...],
    targets: Targets,
    features: FeatureSettings,
    checkpoints: Path,
    on_epoch: Callable[[EpochReport], None],
) -> tuple[Detectors, dict[str, float]]:
    """The detectors, and each softmax's share of held-out frames right. The examples' senones are bases.

    The two networks see the same batches but share no weight, so the second knows of phones only what the table tells.
    """
    if not examples:
        raise InputError("There are no aligned frames to train a network on.")
    description = Description(classes={PHONE: phones, **targets.values}, features=features, columns=features.dimension)
    classes = np.column_stack([np.arange(len(phones)), targets.classes])
    taught, held_out = split_held_out(examples, settings.held_out)
    course = _Frames(settings, description, classes, taught, held_out)
    networks = train(course.new_networks(), course, settings, course.sizes.epochs, checkpoints, on_epoch)
    detectors = Detectors(description, tuple(as_mlp(each) for each in networks if isinstance(each, Network)))
    return detectors, _accuracies(detectors, classes, held_out)


def as_mlp(network: Network) -> Mlp:
    """Each batch normalisation becomes part of the layer after it."""
    tensors = {name: tensor.double().numpy() for name, tensor in network.state_dict().items()}
    layers = [f"layers.{index}" for index in range(len(network.layers))] + ["output"]
    matrices = [tensors[f"{name}.weight"].reshape(len(tensors[f"{name}.bias"]), -1).T for name in layers]
    biases = [tensors[f"{name}.bias"] for name in layers]
    for index, norm in enumerate(network.norms):
        assert isinstance(norm, nn.BatchNorm1d)
        gain, shift, mean, variance = (
            tensors[f"norms.{index}.{name}"] for name in ("weight", "bias", "running_mean", "running_var")
        )
        scale = gain / np.sqrt(variance + norm.eps)
        biases[index + 1] += (shift - mean * scale) @ matrices[index + 1]
        matrices[index + 1] *= scale[:, None]
    width = network.architecture.width
    arrays = (
        matrices[0],
        np.reshape(matrices[1:-1], (-1, width, width)),
        np.array(biases[:-1]),
        matrices[-1],
        biases[-1],
    )
    return Mlp(*(np.ascontiguousarray(array, np.float32) for array in arrays))


def _accuracies(detectors: Detectors, classes: Ints, examples: Sequence[Example]) -> dict[str, float]:
    outputs = np.concatenate([detectors(example.frames) for example in examples])
    wanted = classes[np.concatenate([np.repeat(example.senones, example.durations) for example in examples])]
    softmaxes = zip(detectors.description.classes, np.split(outputs, detectors.offsets[1:-1], axis=1), strict=True)
    return {name: float(np.mean(own.argmax(axis=1) == wanted[:, index])) for index, (name, own) in enumerate(softmaxes)}


class _Frames:
    """The course of single frames, each with a target for every softmax."""

    def __init__(
        self,
        settings: AttributeSettings,
        description: Description,
        classes: Ints,
        taught: Sequence[Example],
        held_out: Sequence[Example],
    ) -> None:
        self.settings, self.features, self.classes = settings.as_dnn(), description.features, classes
        self.widths = [len(names) for names in description.classes.values()]
        self.size, self.step = sum(len(example.frames) for example in taught), self.settings.frame_step
        self.sizes = choose_sizes(self.settings, self.size, self.step)
        context = (settings.spliced_frames // 2,) * 2
        self.taught, self.kept = (
            Tape(part, context, self.sizes.chunk_targets, self.step) for part in (taught, held_out)
        )
        self.num_batches = self.taught.num_batches(self.sizes.batch_chunks)
        self._frames = np.bincount(
            self.taught.senones, np.concatenate([example.durations for example in taught]), len(classes)
        )

    def new_networks(self) -> nn.ModuleList:
        networks, random = nn.ModuleList(), torch.Generator().manual_seed(self.settings.seed)
        counts = [np.bincount(column, self._frames + 1) for column in self.classes.T]
        log_priors = [np.log(each / each.sum()) for each in counts]
        for own in (log_priors[0], np.concatenate(log_priors[1:])):
            network = Network(
                Architecture(
                    input_dim=self.features.dimension,
                    num_targets=len(own),
                    contexts=self.settings.layout(1).contexts,
                    width=self.sizes.width,
                    activation="relu",
                    batch_norm=True,
                )
            )
            network.initialise(torch.from_numpy(own), random)
            networks.append(network)
        return networks

    def identity(self) -> object:
        return self.sizes, self.taught.checksum(), self.kept.checksum(), self.classes.tolist()

    def shuffled(self, random: np.random.Generator) -> Iterator[tuple[Tape, Batch]]:
        augmentation, spectrum = self.settings.augmentation, Spectrum.of(self.features)
        team = current_team()
        own_random = team.own(random)
        for whole in self.taught.shuffled(self.sizes.batch_chunks, augmentation.tempo, random):
            batch = Batch(*map(team.share, vars(whole).values()))
            augment(batch.frames, spectrum, augmentation, own_random)
            yield self.taught, batch

    def held_out(self) -> Iterator[tuple[Tape, Batch]]:
        return ((self.kept, batch) for batch in self.kept.in_order(self.sizes.batch_chunks))

    def assess(
        self, networks: nn.ModuleList, cut: tuple[Tape, Batch], device: torch.device, random: torch.Generator | None
    ) -> Assessment:
        """The loss and the accuracy are means over the softmaxes."""
        tape, batch = cut
        frames = torch.from_numpy(batch.frames).to(device, non_blocking=True)
        dropout = self.settings.dropout if random else 0
        logits = torch.cat([network(frames, self.step, dropout, random) for network in networks], dim=2).float()
        classes = np.where(batch.real[:, :, None], self.classes[tape.senones.take(batch.runs, mode="wrap")], _IGNORED)
        targets = torch.from_numpy(classes).to(device, non_blocking=True).flatten(0, 1).T
        # Classes along the middle axis: a softmax over a short last axis is several times slower.
        pairs = list(zip(logits.flatten(0, 1).T.contiguous()[None].split(self.widths, dim=1), targets, strict=True))
        loss = torch.stack([nn.functional.cross_entropy(own, wanted[None], reduction="sum") for own, wanted in pairs])
        correct = 0 if random else sum(int((own.argmax(dim=1) == wanted).sum()) for own, wanted in pairs)
        return Assessment(loss.mean(), int(batch.real.sum()), correct / len(pairs))
