"""What workers do to adapt a finished model."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from senone.acoustic import AcousticModel, load_usage
from senone.corpus.records import Text
from senone.files import move, remove
from senone.gmm.accumulate import gaussian_sums
from senone.gmm.affine import apply_affine
from senone.hmm.model import Hmm
from senone.hmm.phones import GARBAGE, SILENCE
from senone.language.extension import extend_lexicon, read_lexicon_for, trained_lexicon
from senone.language.lexicon import read_lexicon
from senone.language.pronounce import complete_lexicon
from senone.rebuilding import rebuild, save_rebuilt
from senone.search.aligner import align, transcript_graph
from senone.sums import Sums
from senone.text import is_marker
from senone.transcription.loading import reading_model
from senone.transfer.gaussians import map_estimate, move_means
from senone.transfer.settings import AdaptSettings
from storage.alignments import read_alignment, write_alignment
from storage.features import read_features
from storage.transcripts import read_words
from tasks.shards.language import write_pronounced_text
from tasks.shards.speech import Shard, kept_speech

_BEAM = 20  # The model fits this speech less well than it did its own.
_TRANSFORM_ROUNDS = 2
_VIEWS = ("scorer", "unadapted")


def check_model(folder: Path, origin: Path) -> int:
    """Load a copy of the model at `origin`, and return its subsampling."""
    with reading_model(origin):
        return AcousticModel.load(folder).scorer.subsampling


def write_text_for(
    folder: Path, model: Path, lexicon_file: Path | None, text: Text, ids: list[list[str]]
) -> dict[str, Any]:
    """As `write_training_text`, in the model's phones and with its pronunciations where `lexicon_file` has none."""
    phones, usage = Hmm.load(model).phones, load_usage(model)
    known = trained_lexicon(usage) | read_lexicon(model / "lexicon.txt")
    known |= read_lexicon_for(lexicon_file, phones) if lexicon_file else {}
    words = {word for each in text.values() for word in each}
    lexicon = complete_lexicon({}, filter(is_marker, words), ()) | extend_lexicon(known, words, phones, usage)
    return write_pronounced_text(folder, lexicon, known, phones, text, ids)


def write_rebuilt(
    folder: Path,
    scratch: Path,
    model: Path,
    lexicon: Path | None,
    lm: Path | None,
    grammar: Path | None,
    unknown_words: bool,
) -> list[str]:
    """Write the model with these in place of its own, and return the warnings."""
    rebuilt, out = rebuild(model, lexicon, lm, grammar, unknown_words=unknown_words), scratch / "model"
    remove(out, ignore_errors=True)
    save_rebuilt(rebuilt._replace(card=rebuilt.card.model_copy(update={"description": {}})), model, out)
    for path in out.iterdir():
        move(path, folder / path.name)
    return list(rebuilt.warnings)


def gather_adaptation(shard: Shard, current: Path, output: Path) -> Sums:
    """Write the alignment, and sum for the scorer's Gaussians and for those that score untransformed frames."""
    model = AcousticModel.load(current)
    speech, hmm = kept_speech(shard, model.front_end), model.hmm
    transcripts, lexicon = read_words(shard.text / shard.part), read_lexicon(shard.text / "lexicon.txt")
    graph = transcript_graph(transcripts, lexicon, hmm)
    alignment = align(graph, hmm, model.view(None), speech.frames, speech.offsets, _BEAM)
    write_alignment(output / shard.part, speech.ids, alignment)
    twin, nothing = model.unadapted or model.mixtures, (speech.frames[:0], np.zeros(0, np.int32))
    sums = dict.fromkeys(_VIEWS, gaussian_sums(twin, *nothing))
    for speaker in speech.speakers:
        own = alignment.of_utterances(speaker)
        frames, senones = speech.of_speaker(speaker).aligned_frames(own), own.frame_senones(hmm.tree)
        transform = model.fit_transform(frames, own, _TRANSFORM_ROUNDS) if model.unadapted else None
        if transform is None:
            sums["unadapted"] += gaussian_sums(twin, frames, senones)
        else:
            # One set of posteriors serves both, so that each Gaussian and its twin go on standing for the same sounds.
            adapted = apply_affine(transform, frames)
            sums["scorer"] += gaussian_sums(model.mixtures, adapted, senones)
            sums["unadapted"] += gaussian_sums(model.mixtures, adapted, senones, frames)
    return Sums({f"{view} {name}": array for view in _VIEWS for name, array in sums[view].arrays.items()})


def find_unaligned(shard: Shard, alignments: Path) -> list[str]:
    rows = zip(read_features(shard.features).ids, read_alignment(alignments / shard.part).aligned, strict=True)
    return [id_ for id_, aligned in rows if not aligned]


def update_gaussians(original: Path, sums: Sums, settings: AdaptSettings, output: Path) -> float:
    """Write the model for the sums of `gather_adaptation`, and return their log-likelihood a frame."""
    model = AcousticModel.load(original)
    fillers = ~model.hmm.tree.roots[[SILENCE, GARBAGE]].ravel()
    views = (
        {"scorer": model.mixtures, "unadapted": model.unadapted} if model.unadapted else {"unadapted": model.mixtures}
    )
    new = []
    for view, mixtures in views.items():
        own = Sums({name: sums.arrays[f"{view} {name}"] for name in ("counts", "moments")})
        new.append(
            map_estimate(move_means(mixtures, own, fillers) if settings.mllr else mixtures, own, settings.prior_frames)
        )
    replace(model, scorer=new[0], unadapted=new[1] if model.unadapted else None).save(output)
    return float(sums["unadapted likelihood"] / sums["unadapted counts"].sum())
