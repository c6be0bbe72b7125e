"""What a worker does for the attention-based recogniser."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import pairwise
from pathlib import Path

import numpy as np

from senone.acoustic import load_usage
from senone.attention.settings import AttentionSearchSettings, AttentionSettings
from senone.features.settings import CmvnSettings
from senone.front_end import FrontEnd
from senone.hmm.model import Hmm
from senone.neural.examples import Example
from storage.alignments import read_alignment
from tasks.shards.epochs import Progress
from tasks.shards.memory import forget_all
from tasks.shards.speech import Shard, read_speech


def fit_attention(
    progress: Progress,
    shards: Sequence[Shard],
    normaliser: Path,
    alignments: Path,
    settings: AttentionSettings,
    output: Path,
) -> int:
    """Write the model, and return its size."""
    from senone.attention.model import AttentionModel
    from senone.attention.training import train_attention

    forget_all()
    plain, phones = FrontEnd.load(normaliser), Hmm.load(alignments).phones
    cmvn = CmvnSettings(scope=settings.normalisation)
    plain = replace(plain, settings=plain.settings.model_copy(update={"cmvn": cmvn}))
    examples = [example for shard in shards for example in _examples(shard, plain, alignments)]
    front_end, network = train_attention(settings, examples, plain, len(phones), progress.checkpoints, progress.note)
    model = AttentionModel(front_end, network, phones, load_usage(alignments), settings.search)
    model.save(output)
    return model.num_parameters


def _examples(shard: Shard, front_end: FrontEnd, alignments: Path) -> Iterator[Example]:
    speech = read_speech(shard, front_end)
    alignment = read_alignment(alignments / shard.part).whole_phones().stretched(np.diff(speech.offsets))
    for index, (first, end) in enumerate(pairwise(alignment.offsets)):
        if end > first:
            frames = speech.utterance(index).astype(np.float16)  # The whole corpus stays in memory.
            yield Example(speech.ids[index], frames, alignment.phones[first:end], alignment.durations[first:end])


def write_with_search(trained: Path, settings: AttentionSearchSettings, output: Path) -> None:
    from senone.attention.model import AttentionModel

    replace(AttentionModel.load(trained), search=settings).save(output)
