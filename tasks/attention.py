"""The stages `train/attention` and `search/attention`."""

from senone.attention.settings import AttentionSearchSettings, AttentionSettings
from storage.workspace import Artifact
from tasks.epochs import run_training
from tasks.job import Job, Summary
from tasks.shards.attention import fit_attention, write_with_search
from tasks.shards.speech import training_shards


def train_attention(
    job: Job,
    features: Artifact,
    normaliser: Artifact,
    lexicon: Artifact,
    alignments: Artifact,
    settings: AttentionSettings,
) -> Summary:
    shards = training_shards(features, lexicon)
    parameters, epochs = run_training(
        job, fit_attention, shards, normaliser.path, alignments.path, settings, job.folder
    )
    return {"parameters": parameters, "epochs": epochs}


def set_search(job: Job, trained: Artifact, settings: AttentionSearchSettings) -> Summary:
    """Writes the model again, with the settings that it decodes by."""
    job.cluster.run(write_with_search, trained.path, settings, job.folder)
    return {"parameters": trained.summary["parameters"]}
