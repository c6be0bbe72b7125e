"""Refining a frame-trained network on the lattices of whole utterances."""

import zlib
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from senone.arrays import Floats, Ints, offsets_of, ranges_of
from senone.neural.augmentation import Spectrum, augment
from senone.neural.checkpoints import EpochReport
from senone.neural.network import Network
from senone.neural.scorer import NetworkScorer
from senone.neural.settings import AugmentationSettings
from senone.neural.team import current_team
from senone.neural.training import Assessment, train
from senone.sequence.criteria import Criterion
from senone.sequence.lattice import StateLattice
from senone.sequence.settings import RefinementSettings

_CHUNK_ROWS = 128
_HELD_OUT_EVERY = 100
_SHAPE_BITS = 3  # oneDNN compiles a kernel for each new shape, so numbers of chunks are rounded up to this many bits.


class Utterance(NamedTuple):
    frames: Floats  # (frames, dim)
    lattice: StateLattice


@dataclass(frozen=True)
class Noise:
    """What kept the network from learning its training data by heart."""

    spectrum: Spectrum
    augmentation: AugmentationSettings  # But for tempo, which would move the frames from under their lattice.
    dropout: float


class Batch(NamedTuple):
    frames: Floats  # (chunks, times with context, dim)
    outputs: Ints  # (rows,) where the rows of the lattices lie among the (times * chunks) outputs
    lattices: list[StateLattice]


def refine_network(
    scorer: NetworkScorer,
    utterances: Sequence[Utterance],
    criterion: Criterion,
    noise: Noise,
    settings: RefinementSettings,
    checkpoints: Path,
    on_epoch: Callable[[EpochReport], None],
) -> NetworkScorer:
    """Trains the scorer's network. The reports' losses are the negated objective for a row of scores."""
    course = Lattices(scorer, utterances, criterion, noise, settings)
    network = train(scorer.network.requires_grad_(True), course, settings, settings.epochs, checkpoints, on_epoch)
    return NetworkScorer(network, scorer.log_priors, scorer.scale)


class Lattices:
    """The course of whole utterances."""

    def __init__(
        self,
        scorer: NetworkScorer,
        utterances: Sequence[Utterance],
        criterion: Criterion,
        noise: Noise,
        settings: RefinementSettings,
    ) -> None:
        self.scorer, self.criterion, self.noise, self.smoothing = scorer, criterion, noise, settings.frame_smoothing
        self.kept = utterances[::_HELD_OUT_EVERY]
        self.taught = [each for index, each in enumerate(utterances) if index % _HELD_OUT_EVERY] or self.kept
        self.size = sum(len(each.frames) for each in self.taught)
        self.num_batches = min(-(-self.size // settings.batch_frames), len(self.taught))

    def identity(self) -> object:
        data = [(zlib.crc32(frames.tobytes()), len(lattice.paths.costs)) for frames, lattice in self.taught]
        return self.criterion, self.noise, data

    def shuffled(self, random: np.random.Generator) -> Iterator[Batch]:
        team, order = current_team(), random.permutation(len(self.taught))
        random = team.own(random)
        for indices in np.array_split(order, self.num_batches):
            batch = self.batch([self.taught[index] for index in team.share(indices)])
            augment(batch.frames, self.noise.spectrum, self.noise.augmentation, random)
            yield batch

    def held_out(self) -> Iterator[Batch]:
        return (self.batch([utterance]) for utterance in self.kept)

    def batch(self, utterances: Sequence[Utterance]) -> Batch:
        """The utterances end to end, each between repeats of its edge frames as in decoding, cut into equal chunks."""
        (before, after), step = self.scorer.network.context, self.scorer.subsampling
        lengths = np.array([len(each.lattice.reference) for each in utterances])
        spans = lengths + -(-(before + after) // step)
        tape = np.concatenate(
            [
                each.frames.take(np.arange(span * step) + step // 2 - before, axis=0, mode="clip")
                for each, span in zip(utterances, spans, strict=True)
            ]
        )
        outputs = ranges_of(offsets_of(spans)[:-1], lengths)
        chunks = int(outputs[-1]) // _CHUNK_ROWS + 1
        chunks += -chunks % (1 << max(chunks.bit_length() - _SHAPE_BITS, 0))
        times = _CHUNK_ROWS * step * np.arange(chunks)[:, None] + np.arange(
            before + (_CHUNK_ROWS - 1) * step + 1 + after
        )
        outputs = outputs % _CHUNK_ROWS * chunks + outputs // _CHUNK_ROWS
        return Batch(tape.take(times, axis=0, mode="clip"), outputs, [each.lattice for each in utterances])

    def assess(
        self, network: Network, batch: Batch, device: torch.device, random: torch.Generator | None
    ) -> Assessment:
        # A few utterances are too few speakers for batch statistics. The stored ones are what decoding will use.
        for module in network.modules():
            if isinstance(module, nn.modules.batchnorm._BatchNorm):
                module.eval()
        frames = torch.from_numpy(batch.frames).to(device, non_blocking=True)
        logits = network(frames, None, self.noise.dropout if random else 0, random).transpose(0, 1).flatten(0, 1)
        return self.loss(logits.index_select(0, torch.from_numpy(batch.outputs).to(device)).float(), batch.lattices)

    def loss(self, logits: Tensor, lattices: Sequence[StateLattice]) -> Assessment:
        """From (rows, senones) logits. Frame smoothing adds to the gradient, but the value is the criterion's alone."""
        starts = offsets_of([len(each.reference) for each in lattices])
        rows = np.concatenate(
            [each.rows + start for each, start in zip(lattices, starts, strict=False)], dtype=np.int64
        )
        senones = np.concatenate([each.senones for each in lattices])
        cells = logits.take(torch.from_numpy(rows * logits.shape[1] + senones).to(logits.device))
        scores = self.scorer.scale * (cells.detach().cpu().numpy() - self.scorer.log_priors[senones])
        parts = np.split(scores, np.cumsum([len(each.rows) for each in lattices])[:-1])
        verdicts = [self.criterion(*pair) for pair in zip(lattices, parts, strict=True)]

        gradient = torch.from_numpy(np.concatenate([each.gradient for each in verdicts])).to(cells)
        targets = np.concatenate([each.senones[each.reference] for each in lattices], dtype=np.int64)
        cross_entropy = nn.functional.cross_entropy(
            logits, torch.from_numpy(targets).to(logits.device), reduction="sum"
        )
        slope = (
            (self.smoothing * cross_entropy - (gradient * cells).sum()) * self.scorer.scale / self.criterion.lm_weight
        )
        loss = slope - slope.detach() - sum(each.objective for each in verdicts)
        return Assessment(loss, len(logits), sum(each.correct for each in verdicts))
