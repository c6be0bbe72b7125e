"""A corpus as the separate inputs of stages, so that a change to one part reruns only what reads that part."""

import math
import re
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from senone.corpus.load import Corpus
from senone.corpus.records import SPLITS, Seconds, Text, Utterance
from senone.corpus.sharding import plan_shards
from senone.scoring.transcripts import spoken
from senone.urls import each_file
from storage.digests import UNREADABLE, Spread, digest_of, file_digests
from storage.workspace import Workspace
from tasks.job import Source

Recording = tuple[Utterance, str]  # Without its words, and with the digest of its audio.


@dataclass(frozen=True)
class Sources:
    audio: dict[str, Source[list[list[Recording]]]]  # By split: each shard's recordings.
    ids: dict[str, Source[list[list[str]]]]  # By split: each shard's utterance ids.
    text: dict[str, Source[Text]]
    phones: dict[str, Source[Text]]  # The corpus's own phone transcripts, empty where it has none.
    speakers: dict[str, Source[dict[str, str | None]]]
    files: dict[Path, Source[Path]]

    def file(self, path: Path | None) -> Source[Path] | None:
        return None if path is None else self.files[path]


def plain(value: object) -> Source:
    return Source(value, digest_of(value))


def gather_sources(
    corpus: Corpus, workspace: Workspace, extra_files: list[Path], spread: Spread | None = each_file
) -> Sources:
    """`spread` reads the files that lie in a store, as in `file_digests`."""
    files = [path for path in (corpus.lexicon, corpus.lm, corpus.lm_text, corpus.grammar, *extra_files) if path]
    audio_files = {utterance.audio for utterances in corpus.splits.values() for utterance in utterances}
    digests = file_digests([*files, *audio_files], workspace.root / "file_digests.json", spread)
    sources = Sources(
        {}, {}, {}, {}, {}, {path: Source(path, digest_of([digests[path], path.suffixes[-1:]])) for path in files}
    )
    for split in SPLITS:
        utterances = corpus.splits[split]
        recordings = [
            (replace(each, words=(), phones=()), _recording_digest(each, digests[each.audio])) for each in utterances
        ]
        plan = plan_shards([each.speaker for each in utterances], corpus.durations[split])
        shards = [[recordings[index] for index in shard] for shard in plan]
        listing = [[(each.id, each.speaker, digest) for each, digest in shard] for shard in shards]
        sources.audio[split] = Source(shards, digest_of(listing))
        sources.ids[split] = plain([[each.id for each, _ in shard] for shard in shards])
        sources.text[split] = plain(
            {each.id: each.words if split == "train" else spoken(each.words) for each in utterances}
        )
        sources.phones[split] = plain({each.id: each.phones for each in utterances if each.phones})
        sources.speakers[split] = plain({each.id: each.speaker for each in utterances})
    return sources


def _recording_digest(utterance: Utterance, audio: str) -> str:
    # The folder that a command runs in moves with the corpus.
    command = utterance.command and re.sub(r"^cd .*? && ", "", utterance.command)
    if audio == UNREADABLE:
        return UNREADABLE
    whole = digest_of([audio, 0.0, None, utterance.channel, command])
    return f"{whole} {utterance.start} {utterance.end or math.inf}" if utterance.start or utterance.end else whole


def span_of(digest: str) -> tuple[str, Seconds, Seconds]:
    """The digest of the whole recording, and the stretch of it, from the digest of an utterance's audio."""
    whole, *times = digest.split()
    start, end = map(float, times or (0, math.inf))
    return whole, start, end


def describe_corpus(corpus: Corpus) -> dict[str, Any]:
    splits = {
        split: {
            "utterances": len(utterances),
            "speakers": len({each.speaker for each in utterances} - {None}),
            "minutes": round(sum(corpus.durations[split]) / 60, 2),
            "words": sum(len(each.words) for each in utterances),
        }
        for split, utterances in corpus.splits.items()
    }
    facts = {name: getattr(corpus, name) for name in ("sample_rate", "speaker_dependent", "unit")}
    return facts | {"splits": splits}
