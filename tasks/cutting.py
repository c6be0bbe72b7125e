"""The stages `cut/seed` and `cut/ROUND/align`, which cut long training recordings into utterances."""

import csv

from senone.alignment.cutting import MISMATCH_COLUMNS, MISMATCHES_FILE
from senone.corpus.records import Utterance
from storage.pieces import write_pieces
from storage.workspace import Artifact
from tasks.job import Job, Source, Summary
from tasks.shards.cutting import cut_long, read_excerpts, seed

_WORTH_A_WARNING = 0.9  # Of a recording's words.


def seed_pieces(job: Job, recordings: Source[list[Utterance]], lexicon: Artifact, sample_rate: int) -> Summary:
    """Writes pieces from both ends of each recording, found with no model."""
    excerpts = job.cluster.map(read_excerpts, recordings.value, lexicon.path, sample_rate, progress=job.progress)
    pieces = job.cluster.run(seed, recordings.value, excerpts, lexicon.path, sample_rate)
    write_pieces(job.folder, pieces)
    return {"utterances": sum(map(len, pieces.values()))}


def cut_recordings(job: Job, recordings: Source[list[Utterance]], lexicon: Artifact, acoustic: Artifact) -> Summary:
    """Writes the pieces in which audio and transcript agree, and the places where they do not."""
    cuts = job.cluster.map(cut_long, recordings.value, acoustic.path, lexicon.path, progress=job.progress)
    write_pieces(job.folder, {each.id: cut.pieces for each, cut in zip(recordings.value, cuts, strict=True)})
    with (job.folder / MISMATCHES_FILE).open("w", encoding="utf-8", newline="") as file:
        rows = (row for cut in cuts for row in cut.mismatches)
        csv.writer(file, delimiter="\t", lineterminator="\n").writerows([MISMATCH_COLUMNS, *rows])
    kept, warnings = [sum(len(piece.words) for piece in cut.pieces) for cut in cuts], []
    for recording, cut, count in zip(recordings.value, cuts, kept, strict=True):
        if cut.failure:
            warnings.append(f"{recording.id} is left out: {cut.failure}")
        elif count < _WORTH_A_WARNING * len(recording.words):
            warnings.append(
                f"Only {count:,} of the {len(recording.words):,} words of {recording.id} were found in its audio and "
                f"are kept. See this stage's {MISMATCHES_FILE}."
            )
    return {
        "utterances": sum(len(cut.pieces) for cut in cuts),
        "words_kept": sum(kept) / sum(len(each.words) for each in recordings.value),
        "warnings": warnings,
    }
