"""Training a network on one worker."""

from pathlib import Path

import numpy as np

from senone.acoustic import AcousticModel, load_usage
from senone.features.front_end import FrontEnd
from senone.hmm.model import Hmm, estimate_transitions, transition_sums
from senone.neural.settings import NeuralSettings
from senone.tree.tree import monophone_tree
from storage.alignments import read_alignment
from tasks.shards.memory import forget_all
from tasks.shards.speech import Shard, read_speech

EPOCHS_FILE = "epochs.jsonl"


def fit_network(
    shards: list[Shard], normaliser: Path, aligner: Path, settings: NeuralSettings, scratch: Path, output: Path
) -> int:
    """Write an acoustic model, and return its size. Each epoch adds a line to EPOCHS_FILE in `scratch`."""
    from senone.neural.examples import Example
    from senone.neural.training import EpochReport, train_network

    forget_all()
    front_end, hmm = FrontEnd.load(normaliser), Hmm.load(aligner)
    tree = monophone_tree(len(hmm.phones), 1) if settings.targets == "phones" else hmm.tree
    examples, counts = [], []
    for shard in shards:
        speech, alignment = read_speech(shard, front_end), read_alignment(aligner / shard.part)
        if settings.targets == "phones":
            alignment = alignment.whole_phones()
        counts.append(transition_sums(alignment, alignment.senones(tree), tree.num_senones))
        aligned = np.flatnonzero(alignment.aligned)
        targets = np.split(alignment.frame_senones(tree), np.cumsum(np.diff(speech.offsets)[aligned]))
        examples += [
            Example(speech.ids[index], speech.utterance(index), each)
            for index, each in zip(aligned, targets, strict=False)
        ]
    total = sum(counts[1:], counts[0])

    with (scratch / EPOCHS_FILE).open("w", buffering=1) as epochs:

        def note(report: EpochReport) -> None:
            print(report.model_dump_json(), file=epochs)

        scorer = train_network(settings, examples, tree.num_senones, scratch / "checkpoints", note)
    hmm = Hmm(hmm.phones, tree, estimate_transitions(total["frames"], total["runs"]))
    AcousticModel(front_end, hmm, scorer, usage=load_usage(aligner)).save(output)
    return scorer.num_parameters
