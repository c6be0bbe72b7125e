"""What workers prepare for the report: misfits of training utterances, audio clips, and one utterance's portrait."""

import json
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np
import soundfile
from safetensors.numpy import load, save

from senone.acoustic import AcousticModel
from senone.alignment.aligner import Aligner
from senone.arrays import Floats
from senone.corpus.audio import read_audio
from senone.corpus.records import Seconds, Utterance
from senone.errors import InputError
from senone.features.recordings import read_recording
from senone.features.spectral import FeatureExtractor
from senone.files import replacing
from senone.gmm.suspects import measure_misfit
from senone.language.lexicon import read_lexicon
from senone.transcription.records import Span
from senone.tree.roots import senone_roots
from storage.alignments import read_alignment
from storage.transcripts import read_words
from tasks.shards.speech import Shard, kept_speech

CLIP_SECONDS = 20
_CLIP_RATE = 16000
_PORTRAIT_SECONDS = 8  # Of a longer utterance, only the start is drawn.
_WINDOW_SECONDS = 0.016


class Suspect(NamedTuple):
    id: str
    score: float | None  # None if it could not be aligned.
    worst_second: Seconds | None
    text: str


def measure_shard(shard: Shard, aligner: Path) -> list[Suspect]:
    """Each utterance, with its mean shortfall as its score."""
    model = AcousticModel.load(aligner)
    speech, alignment = kept_speech(shard, model.front_end), read_alignment(aligner / shard.part)
    misfit = measure_misfit(
        model.unadapted or model.mixtures,
        speech.aligned_frames(alignment),
        alignment.frame_senones(model.hmm.tree),
        np.diff(speech.offsets) * alignment.aligned,
    )
    seconds = (misfit.worst_frames * model.front_end.settings.features.frame_shift).round(2)
    texts = map(" ".join, read_words(shard.text / shard.part))
    rows = zip(speech.ids, misfit.shortfalls.tolist(), seconds.tolist(), texts, strict=True)
    return [
        Suspect(id_, shortfall, second, text) if shortfall < np.inf else Suspect(id_, None, None, text)
        for id_, shortfall, second, text in rows
    ]


def write_clip(work: tuple[Utterance, Path]) -> None:
    """The start of an utterance as a small MP3, which every browser plays. No file if the audio cannot be read."""
    utterance, path = work
    try:
        samples = read_audio(_start_of(utterance, CLIP_SECONDS), _CLIP_RATE)
    except InputError:
        return  # The stage that extracts its features has said why.
    samples *= 0.9 / max(np.abs(samples).max(), 0.01)
    with replacing(path) as file:
        soundfile.write(file, samples, _CLIP_RATE, format="MP3", bitrate_mode="VARIABLE", compression_level=0.9)


class Portrait(NamedTuple):
    """One utterance as a model sees it. Both arrays span `seconds`."""

    id: str
    seconds: Seconds
    sample_rate: int
    phone_names: Sequence[str]
    words: Sequence[Span]
    phones: Sequence[Span]
    spectrogram: Floats  # (frames, frequencies) decibels, up to half the sample rate
    posteriors: Floats  # (frames, phone names)

    def save(self, folder: Path) -> None:
        fields = self._asdict()
        arrays = {name: np.ascontiguousarray(fields.pop(name), np.float32) for name in ("spectrogram", "posteriors")}
        (folder / "portrait.safetensors").write_bytes(save(arrays))
        (folder / "portrait.json").write_text(json.dumps(fields))

    @classmethod
    def load(cls, folder: Path) -> "Portrait":
        fields = json.loads((folder / "portrait.json").read_bytes())
        tiers = {name: [Span(*each) for each in fields[name]] for name in ("words", "phones")}
        return cls(**fields | tiers | load((folder / "portrait.safetensors").read_bytes()))


def write_portrait(model_folder: Path, utterances: Sequence[Utterance], output: Path) -> bool:
    """Portray the first of one speaker's utterances, if its words can be aligned. The rest help to fit the voice."""
    model = AcousticModel.load(model_folder)
    aligner = Aligner(model, read_lexicon(model_folder / "lexicon.txt"))
    subject, extract, hmm = utterances[0], aligner.extractor, model.hmm
    aligned = aligner.align_speaker(utterances, [read_recording(each, extract) for each in utterances])[0]
    if isinstance(aligned, InputError):
        return False

    frames = aligned.inputs[: int(_PORTRAIT_SECONDS / extract.frame_seconds)]
    seconds = len(frames) * extract.frame_seconds
    words, phones = (
        [each._replace(end=min(each.end, seconds)) for each in tier if each.start < seconds]
        for tier in (aligned.words, aligned.phones)
    )
    bases = senone_roots(hmm.tree) // hmm.num_steps
    if hasattr(model.scorer, "log_posteriors"):
        scores = model.scorer.log_posteriors(frames)
    else:
        scores = model.scorer.scores(frames) - np.log(np.bincount(bases))[bases]  # Every phone is as likely beforehand.
    posteriors = np.exp(scores - scores.max(axis=1, keepdims=True)) @ np.eye(len(hmm.phones))[bases]
    posteriors /= posteriors.sum(axis=1, keepdims=True)
    posteriors = np.repeat(posteriors, model.scorer.subsampling, axis=0)[: len(frames)]
    samples = read_audio(_start_of(subject, _PORTRAIT_SECONDS + 1), extract.sample_rate)
    spectrogram = _spectrogram(samples, extract, len(frames))
    Portrait(subject.id, seconds, extract.sample_rate, hmm.phones, words, phones, spectrogram, posteriors).save(output)
    return True


def _start_of(utterance: Utterance, seconds: Seconds) -> Utterance:
    return replace(utterance, end=min(utterance.end or np.inf, utterance.start + seconds))


def _spectrogram(samples: Floats, extract: FeatureExtractor, num_frames: int) -> Floats:
    """(frames, frequencies) decibels, from short windows about the middles of the model's frames."""
    width = min(int(_WINDOW_SECONDS * extract.sample_rate), extract.length)
    rows = (extract.length - width) // 2 + extract.shift * np.arange(num_frames)[:, None] + np.arange(width)
    tilted = samples[rows] - 0.97 * samples[np.maximum(rows - 1, 0)]
    return 20 * np.log10(np.abs(np.fft.rfft(tilted * np.hanning(width))) + 1e-6)
