"""The stage `train/dtw`."""

from dataclasses import replace

import numpy as np

from senone.dtw.settings import DtwSettings
from senone.dtw.templates import choose_examples
from senone.errors import InputError
from senone.features.context import delta_projection
from senone.front_end import FrontEnd
from senone.language.vocabulary import load_words
from senone.listing import warn_of
from storage.checkpoints import new_folder
from storage.workspace import Artifact
from tasks.job import Job, Summary
from tasks.shards.dtw import Cutter, count_examples, cut_templates, write_model
from tasks.shards.speech import training_shards


def train_templates(
    job: Job,
    features: Artifact,
    normaliser: Artifact,
    lexicon: Artifact,
    vocabulary: Artifact,
    aligner: Artifact | None,
    lda: bool,
    settings: DtwSettings,
) -> Summary:
    """Writes a model and its vocabulary. With `lda`, frames are projected as the aligner's are."""
    front_end, scratch = FrontEnd.load(aligner.path if aligner and lda else normaliser.path), new_folder(job.scratch)
    if not lda:
        size, order = front_end.dimension, int(settings.delta_weight > 0)
        weights = np.repeat(np.array([1, settings.delta_weight], np.float32)[: order + 1], size)
        front_end = replace(front_end, projection=delta_projection(size, order) * weights)
    front_end.save(scratch)
    shards = training_shards(features, lexicon)
    cutter = Cutter(scratch, aligner.path if aligner else None, settings.frame_step or 1)
    wanted = load_words(vocabulary.path)[1:]
    chosen = choose_examples(job.cluster.map(count_examples, shards, cutter), set(wanted), settings)
    parts = [scratch / f"{shard.index_}.safetensors" for shard in shards]
    cut = job.cluster.map(cut_templates, list(zip(shards, chosen, parts, strict=True)), cutter, progress=job.progress)
    if not (words := [word for own in cut for word in own]):
        raise InputError("dtw has no templates: no word of the language model or grammar is heard in train.")
    summary = job.cluster.run(write_model, job.folder, parts, words, cutter, vocabulary.path, settings)
    note = "words of the language model have no template, and dtw cannot recognise them"
    return summary | {"warnings": warn_of(sorted(set(wanted) - set(words)), note)}
