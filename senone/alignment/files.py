"""The folder that `senone align` writes."""

import csv
from collections import Counter
from collections.abc import Iterable
from contextlib import ExitStack
from pathlib import Path
from typing import TextIO

from senone.alignment.aligner import Aligned
from senone.alignment.cutting import MISMATCH_COLUMNS, MISMATCHES_FILE, cut_utterances, mismatch_rows
from senone.corpus.records import Utterance
from senone.transcription.formats import as_ctm, as_textgrid, file_name

MANIFEST_FILE = "manifest.tsv"


def write_alignments(folder: Path, results: Iterable[tuple[Utterance, Aligned]]) -> Counter[str]:
    """TextGrids, CTM files, a manifest to train on and a list of mismatches. Returns how many of each there are."""
    counts: Counter[str] = Counter()
    with ExitStack() as stack:

        def create(name: str) -> TextIO:
            return stack.enter_context((folder / name).open("w", encoding="utf-8", newline=""))

        words, phones = create("words.ctm"), create("phones.ctm")
        manifest, mismatches = (
            csv.writer(create(name), delimiter="\t", lineterminator="\n") for name in (MANIFEST_FILE, MISMATCHES_FILE)
        )
        manifest.writerow(["id", "audio", "speaker", "text", "start", "end", "channel"])
        mismatches.writerow(MISMATCH_COLUMNS)
        for utterance, aligned in results:
            grid = as_textgrid({"words": aligned.words, "phones": aligned.phones}, aligned.seconds, utterance.start)
            (folder / file_name(utterance, ".TextGrid")).write_text(grid, encoding="utf-8", newline="\n")
            words.write(as_ctm(utterance.id, aligned.words))
            phones.write(as_ctm(utterance.id, aligned.phones))
            pieces, found = cut_utterances(utterance, aligned), mismatch_rows(utterance, aligned)
            if utterance.command:  # Its times and channel are those of the command's output, not of any file.
                counts["from_commands"] += len(pieces)
                pieces = []
            manifest.writerows(
                [each.id, each.audio.absolute(), each.speaker, " ".join(each.words), each.start, each.end, each.channel]
                for each in pieces
            )
            mismatches.writerows(found)
            counts.update(aligned=1, utterances=len(pieces), mismatches=len(found))
    return counts
