"""Teaching a network the senones of aligned speech, by cross-entropy or by lattice-free MMI."""

import math
import zlib
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain, islice, repeat
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch
from torch import nn

from senone.arrays import Floats
from senone.errors import InputError
from senone.neural.augmentation import Spectrum, augment
from senone.neural.checkpoints import EpochReport
from senone.neural.denominator import Denominator
from senone.neural.examples import Batch, Example, Tape, split_held_out
from senone.neural.lf_mmi import LatticeFreeMmi
from senone.neural.network import Architecture, Network
from senone.neural.scorer import NetworkScorer
from senone.neural.settings import FrameRateSettings, NeuralSettings, SubsampledSettings
from senone.neural.sizes import Sizes, choose_sequence_sizes, choose_sizes
from senone.neural.team import current_team
from senone.neural.training import Assessment, train

# Lattice-free MMI makes scores that need no scaling against the LM. This puts them where all the others are.
_SEQUENCE_SCALE = 11.0
_IGNORED = -100  # By torch's losses.


@dataclass(frozen=True)
class Material:
    """What there is to learn from."""

    examples: Sequence[Example]  # Those that other ranks of a team hold may have frames of no columns.
    num_targets: int
    spectrum: Spectrum
    subsampling: int = 1
    denominator: Callable[[int], Denominator] | None = None  # For lattice-free MMI, from the order of its n-gram.


def train_network(
    settings: NeuralSettings,
    material: Material,
    checkpoints: Path,
    on_epoch: Callable[[EpochReport], None],
    initial: NetworkScorer | None = None,
) -> NetworkScorer:
    """A new network, or `initial` trained further. That keeps its priors, as its outputs have been fitted to them."""
    examples = [example for example in material.examples if len(example.frames)]
    if not examples:
        raise InputError("There are no aligned frames to train a network on.")
    taught, held_out = split_held_out(examples, settings.held_out)
    step = settings.frame_step if isinstance(settings, FrameRateSettings) else material.subsampling
    sizes = choose_sizes(settings, sum(len(example.frames) for example in taught), step, initial is not None)
    if initial:
        network, log_priors = initial.network.requires_grad_(True), initial.log_priors
    else:
        log_priors = _log_priors(examples, material.num_targets)
        network = Network(_architecture(settings, material, sizes, max(each.frames.shape[1] for each in examples)))
        network.initialise(torch.from_numpy(log_priors), torch.Generator().manual_seed(settings.seed))
    course = _Chunks(settings, material, sizes, _Parts(taught, held_out), network.context, step, log_priors)
    network = train(network, course, settings, sizes.epochs, checkpoints, on_epoch)
    return NetworkScorer(network, log_priors, _SEQUENCE_SCALE if material.denominator else material.subsampling)


def _architecture(settings: NeuralSettings, material: Material, sizes: Sizes, input_dim: int) -> Architecture:
    layout, bands = settings.layout(material.subsampling), material.spectrum.bands
    return Architecture(
        input_dim=input_dim,
        num_targets=material.num_targets,
        contexts=layout.contexts,
        width=sizes.width,
        activation=settings.activation,
        batch_norm=settings.batch_norm,
        subsampling=material.subsampling,
        channels=sizes.channels if layout.convolutional else 0,
        bands=(bands.start, bands.stop),
        factorised=layout.factorised,
        recurrent=layout.recurrent,
        bidirectional=layout.bidirectional,
    )


def _log_priors(examples: Sequence[Example], num_targets: int) -> Floats:
    senones, durations = (np.concatenate([getattr(e, name) for e in examples]) for name in ("senones", "durations"))
    counts = np.bincount(senones, durations, minlength=num_targets) + 1
    if len(counts) > num_targets:
        raise ValueError(f"target {len(counts) - 1} is not below num_targets, {num_targets}")
    return np.log(counts / counts.sum())


class _Parts(NamedTuple):
    taught: Sequence[Example]
    held_out: Sequence[Example]


class _Chunks:
    """The course of chunks cut from aligned utterances."""

    def __init__(
        self,
        settings: NeuralSettings,
        material: Material,
        sizes: Sizes,
        parts: _Parts,
        context: tuple[int, int],
        step: int,
        log_priors: Floats,
    ) -> None:
        self.settings, self.spectrum, self.sizes, self.step = settings, material.spectrum, sizes, step
        self.size = sum(len(example.frames) for example in parts.taught)
        self.sequence, tolerance = None, 0
        if material.denominator:
            assert isinstance(settings, SubsampledSettings)
            order, boost, cross_entropy = choose_sequence_sizes(settings, self.size)
            self.sequence = LatticeFreeMmi(material.denominator(order), log_priors, cross_entropy, boost)
            tolerance = settings.tolerance
        # Of the targets, which every rank has, so that a team of another size can resume.
        self.checksum = 0
        for example in chain(*parts):
            self.checksum = zlib.crc32(example.senones.tobytes() + example.durations.tobytes(), self.checksum)
        self.team, cutting = current_team(), (context, sizes.chunk_targets, step, tolerance)
        taught, kept = ([example for example in part if example.frames.size] for part in parts)
        self.taught = Tape(self.team.share(taught) if len(taught) == len(parts.taught) else taught, *cutting)
        self.kept = Tape(kept, *cutting) if kept else None
        self.num_batches = math.ceil(self.team.total(self.taught.num_chunks)[0] / sizes.batch_chunks)

    def identity(self) -> object:
        return self.sizes, self.checksum

    def shuffled(self, random: np.random.Generator) -> Iterator[tuple[Tape, Batch]]:
        random, chunks = self.team.own(random), len(self.team.share(range(self.sizes.batch_chunks)))
        # A rank whose share of the speech is short goes round again.
        rounds = map(self.taught.shuffled, repeat(chunks), repeat(self.settings.augmentation.tempo), repeat(random))
        for batch in islice(chain.from_iterable(rounds), self.num_batches):
            augment(batch.frames, self.spectrum, self.settings.augmentation, random)
            yield self.taught, batch

    def held_out(self) -> Iterator[tuple[Tape, Batch]]:
        if self.kept:
            yield from ((self.kept, batch) for batch in self.kept.in_order(self.sizes.batch_chunks))

    def assess(
        self, network: Network, cut: tuple[Tape, Batch], device: torch.device, random: torch.Generator | None
    ) -> Assessment:
        tape, batch = cut
        frames = torch.from_numpy(batch.frames).to(device, non_blocking=True)
        logits = network(frames, self.step, self.settings.dropout if random else 0, random).float()
        senones = np.where(batch.real, tape.senones.take(batch.runs, mode="wrap"), _IGNORED)
        targets = torch.from_numpy(senones).to(device, non_blocking=True)
        if self.sequence:
            loss = self.sequence(logits, batch, tape.senones)
        else:
            loss = nn.functional.cross_entropy(
                logits.transpose(0, 1).flatten(0, 1), targets.T.flatten(), reduction="sum"
            )
        correct = 0 if random else int((logits.argmax(dim=2) == targets).sum())
        return Assessment(loss, int(batch.real.sum()), correct)
