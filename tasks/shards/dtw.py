"""Cutting templates out of the shards, and making a model of them."""

from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from senone.arrays import Floats, Ints, offsets_of
from senone.dtw.endpoints import decibels, speech_frames
from senone.dtw.model import TemplateModel, Templates, hear
from senone.dtw.sentences import lone_words, one_of, with_words
from senone.dtw.settings import DtwSettings
from senone.dtw.templates import PAUSE, Census, Example, aligned_examples, evenly
from senone.errors import InputError
from senone.front_end import FrontEnd
from senone.hmm.phones import SILENCE_NAME
from senone.language.acceptor import EPSILON
from senone.language.lexicon import read_lexicon
from senone.language.vocabulary import Vocabulary
from senone.tensors import load_record, save_record
from senone.text import is_marker
from storage.alignments import read_alignment
from storage.features import read_features
from storage.transcripts import read_words
from tasks.shards.features import by_speaker
from tasks.shards.speech import Shard

_SILENCE_FRAMES = 128


class Cutter(NamedTuple):
    front_end: Path
    aligner: Path | None  # Without one, each utterance has one word.
    frame_step: int


def count_examples(shard: Shard, cutter: Cutter) -> Census:
    return Census.of(_examples(shard, cutter))


def cut_templates(work: tuple[Shard, dict[str, Ints], Path], cutter: Cutter) -> list[str]:
    """Write the chosen examples and some frames of silence. Returns the templates' words."""
    shard, chosen, output = work
    front_end, speakers = FrontEnd.load(cutter.front_end), by_speaker(read_features(shard.features))
    utterances = [each.frames for speaker in speakers for each in hear(front_end, speaker, not cutter.aligner)]
    wanted = {(word, rank) for word, ranks in chosen.items() for rank in ranks.tolist()}
    nothing, seen = utterances[0][:0], Counter[str]()
    words, templates, pauses = list[str](), list[Floats](), [nothing]
    for word, utterance, start, end in _examples(shard, cutter):
        if word == PAUSE:
            pauses.append(utterances[utterance][start:end])
        elif (word, seen[word]) in wanted:
            words.append(word)
            templates.append(utterances[utterance][start : end : cutter.frame_step])
        seen[word] += 1
    offsets = offsets_of(list(map(len, templates)))
    save_record(Templates(np.concatenate([nothing, *templates]), offsets, _some_of(pauses)), output)
    return words


def write_model(
    folder: Path, parts: list[Path], words: list[str], cutter: Cutter, language: Path, settings: DtwSettings
) -> dict[str, Any]:
    """With the vocabulary of `language`, cut down to what the templates can say."""
    frames, offsets, silences = zip(*(load_record(Templates, part) for part in parts), strict=True)
    joined, lengths = np.concatenate(frames), np.concatenate(list(map(np.diff, offsets)))
    silence = _some_of(silences)
    if not len(silence):  # The aligner found no pause. A word's first frame is the nearest thing.
        silence = _some_of([joined[offsets_of(lengths)[:-1]]])
    templates = Templates(joined, offsets_of(lengths), silence)
    model = TemplateModel(FrontEnd.load(cutter.front_end), settings, not cutter.aligner, tuple(words), templates)
    model.save(folder)

    vocabulary, known = Vocabulary.load(language), set(words)
    acceptor = with_words(vocabulary.acceptor, np.array([word in known for word in vocabulary.words]))
    acceptor = acceptor if settings.connected else one_of(lone_words(acceptor))
    if not (acceptor.arc_words != EPSILON).any():
        kind = "sentence" if settings.connected else "one-word sentence"
        raise InputError(f"dtw has templates for the words of no {kind} of the language model or grammar.")
    lexicon = {word: entries for word, entries in vocabulary.lexicon.items() if word in known}
    Vocabulary(vocabulary.words, lexicon, acceptor).save(folder)
    return {"templates": len(words), "words": len(known), "frames": len(joined), "parameters": model.num_parameters}


def _some_of(pauses: Sequence[Floats]) -> Floats:
    frames = np.concatenate(pauses)
    return frames[evenly(len(frames), _SILENCE_FRAMES)]


def _examples(shard: Shard, cutter: Cutter) -> list[Example]:
    """In the frames that `hear` gives."""
    transcripts = read_words(shard.text / shard.part)
    if cutter.aligner:
        lexicon = read_lexicon(shard.text / "lexicon.txt")
        silent = {word for word in lexicon if any(each.phones == (SILENCE_NAME,) for each in lexicon[word])}
        return list(aligned_examples(read_alignment(cutter.aligner / shard.part), transcripts, silent))
    features, examples = FrontEnd.load(cutter.front_end).settings.features, []
    for index, (raw, transcript) in enumerate(zip(read_features(shard.features).frames, transcripts, strict=True)):
        speech, words = raw[speech_frames(raw, features)], [word for word in transcript if not is_marker(word)]
        if len(speech) and words:
            quietest = int(decibels(speech, features).argmin())
            examples += [Example(words[0], index, 0, len(speech)), Example(PAUSE, index, quietest, quietest + 1)]
    return examples
