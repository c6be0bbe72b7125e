"""Training the neural language model, and weighing it against the n-gram model. Each is one call on one worker."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from senone.files import write_atomically
from senone.language.ngram import NgramModel
from senone.lattice.settings import NeuralRescoringSettings
from senone.model import INTERPOLATION_FILE, NGRAM_FILE, RNNLM_FILE, Interpolation
from senone.rnnlm.interpolation import predict
from senone.rnnlm.model import RnnLm
from senone.rnnlm.settings import RnnLmSettings
from senone.rnnlm.text import Text
from senone.text import normalise, read_lines
from tasks.shards.epochs import Progress
from tasks.shards.memory import forget_all

Sentences = Sequence[tuple[str, ...]]


def fit_rnnlm(
    progress: Progress, text_file: Path | None, transcripts: Sentences, settings: RnnLmSettings, output: Path
) -> dict[str, Any]:
    """From `text_file`, or else from the transcripts."""
    from senone.rnnlm.training import train_rnnlm

    forget_all()
    text = Text.of((normalise(line) for _, line in read_lines(text_file)) if text_file else transcripts)
    model = train_rnnlm(text, settings, progress.checkpoints, progress.note)
    model.save(output / RNNLM_FILE)
    return {"parameters": model.num_parameters, "words": len(model.words), "unit": "word"}


def write_interpolation(folder: Path, lm: Path, dev: Sentences, settings: NeuralRescoringSettings) -> dict[str, Any]:
    """For the neural model that is in `folder`."""
    predictions = predict(RnnLm.load(folder / RNNLM_FILE), NgramModel.load(lm / NGRAM_FILE), dev)
    weight = predictions.best_weight() if settings.weight is None else settings.weight
    shares = {"ngram": 0, "rnnlm": 1, "interpolated": weight}
    perplexities = {name: round(predictions.perplexity(share), 3) for name, share in shares.items()}
    interpolation = Interpolation(settings=settings.model_copy(update={"weight": weight}), perplexities=perplexities)
    write_atomically(folder / INTERPOLATION_FILE, interpolation.model_dump_json(indent=2))
    words = sum(map(len, dev))
    unknown = words + len(dev) - len(predictions.ngram)
    return {"weight": weight, "perplexities": perplexities, "words": words, "unknown_words": unknown}
