"""Taking the promoted model in, so that it is decoded and scored like any other, and comparing it fairly."""

import shutil
from collections.abc import Collection, Sequence
from pathlib import Path

from senone.model import NGRAM_FILE, TRAINING_AUDIO_FILE, ModelCard, TrainingAudio
from senone.scoring.errors import count_errors
from storage.workspace import Artifact
from tasks.insight import read_scored
from tasks.job import Job, Source, Summary
from tasks.sources import Recording


def import_model(job: Job, model: Source[Artifact], folder: str) -> Summary:
    """The model, or the member in a folder of it.

    The result serves as acoustic model, graph and vocabulary, and its summary as the tuned weights.
    """
    for name in map(Path, model.value.sizes):
        if name.parent == Path(folder):
            shutil.copyfile(model.value.path / name, job.folder / name.name)
    card = ModelCard.load(job.folder)
    return card.weights._asdict() | {"shares": card.members}


def import_ngram(job: Job, model: Artifact, file: str) -> Summary:
    shutil.copyfile(model.path / file, job.folder / NGRAM_FILE)
    return {}


def fair_utterances(dev: Sequence[Recording], models: Sequence[Path]) -> list[str]:
    """The utterances that none of the models trained on, or failing that, those that all did."""
    heard = list(map(_training_audio, models))
    times = {utterance.id: sum(digest in each for each in heard) for utterance, digest in dev}
    return [id_ for id_ in times if not times[id_]] or [id_ for id_ in times if times[id_] == len(models)]


def error_rate_on(score: Artifact, ids: Collection[str]) -> float:
    references, hypotheses = read_scored(score, "references"), read_scored(score, "hypotheses")
    errors = sum(count_errors(references[id_], hypotheses[id_]) for id_ in ids)
    return errors / max(sum(len(references[id_]) for id_ in ids), 1)


def _training_audio(model: Path) -> set[str]:
    """Nothing, for a model from before that was recorded."""
    path = model / TRAINING_AUDIO_FILE
    return set(TrainingAudio.model_validate_json(path.read_bytes()).digests) if path.exists() else set()
