"""The stage `train/SYSTEM` of every neural system."""

import json
from concurrent.futures import ThreadPoolExecutor, wait
from contextvars import copy_context
from typing import Any

from senone.neural.settings import NeuralSettings
from storage.workspace import Artifact
from tasks.job import Job, Summary
from tasks.shards.neural import EPOCHS_FILE, fit_network
from tasks.shards.speech import training_shards

_POLL_SECONDS = 0.5


def train_neural(
    job: Job,
    features: Artifact,
    normaliser: Artifact,
    lexicon: Artifact,
    alignments: Artifact,
    settings: NeuralSettings,
) -> Summary:
    log = job.scratch / EPOCHS_FILE
    log.write_text("")
    shards = training_shards(features, lexicon)

    def fit() -> int:
        inputs = normaliser.path, alignments.path, settings
        return job.cluster.run_on_all_cores(fit_network, shards, *inputs, job.scratch, job.folder)

    epochs: list[dict[str, Any]] = []
    with ThreadPoolExecutor(1) as pool:
        training, running = pool.submit(copy_context().run, fit), True
        while running:
            running = bool(wait([training], _POLL_SECONDS).not_done)
            for line in log.read_text().split("\n")[len(epochs) : -1]:
                epochs.append(epoch := json.loads(line))
                job.log.info("Epoch %(epoch)d: loss %(train_loss).3f, held-out accuracy %(held_out_accuracy).3f", epoch)
                job.progress(len(epochs), epoch["epochs"])
    return {"parameters": training.result(), "epochs": epochs}
