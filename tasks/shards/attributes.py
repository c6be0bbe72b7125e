"""What workers do for the speech attributes: train the networks, and store their outputs for the training data."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np

from senone.attributes.settings import AttributeSettings
from senone.attributes.table import Targets
from senone.front_end import FrontEnd
from senone.hmm.model import Hmm
from senone.hmm.phones import POSITIONS
from senone.neural.examples import Example
from senone.sums import Sums
from senone.tandem.projection import moment_sums
from storage.alignments import read_alignment
from storage.features import read_features, write_features
from tasks.shards.epochs import Progress
from tasks.shards.features import by_speaker
from tasks.shards.memory import forget_all
from tasks.shards.speech import Shard, read_speech


def fit_detectors(
    progress: Progress,
    shards: list[Shard],
    normaliser: Path,
    alignments: Path,
    targets: Targets,
    settings: AttributeSettings,
    output: Path,
) -> tuple[int, dict[str, float]]:
    """Write the detectors, and return their size and their accuracies."""
    from senone.attributes.training import train_detectors

    forget_all()
    front_end, phones = FrontEnd.load(normaliser), Hmm.load(alignments).phones
    examples = [example for shard in shards for example in _examples(shard, front_end, alignments)]
    detectors, accuracies = train_detectors(
        settings, examples, phones, targets, front_end.settings.features, progress.checkpoints, progress.note
    )
    detectors.save(output)
    return detectors.num_parameters, accuracies


def _examples(shard: Shard, front_end: FrontEnd, alignments: Path) -> Iterator[Example]:
    speech, alignment = read_speech(shard, front_end), read_alignment(alignments / shard.part).whole_phones()
    for index in np.flatnonzero(alignment.aligned):
        runs = slice(alignment.offsets[index], alignment.offsets[index + 1])
        bases = alignment.phones[runs] // POSITIONS
        yield Example(speech.ids[index], speech.utterance(index), bases, alignment.durations[runs])


def write_posteriors(part: Path, folder: Path) -> int:
    """Put a shard of raw features through the front end in `folder`, store it there, and return its frames."""
    raw, front_end = read_features(part), FrontEnd.load(folder)
    frames = [each for speaker in by_speaker(raw) for each in front_end(speaker)]
    write_features(folder / part.name, raw._replace(frames=frames))
    return sum(map(len, frames))


def gather_moments(part: Path) -> Sums:
    return moment_sums(np.concatenate(read_features(part).frames))
