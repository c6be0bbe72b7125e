"""The stages that end a run: `suspects`, `examples` and `report`."""

import os
from collections.abc import Iterable, Sequence
from pathlib import Path

from flows.report.stage import write_report
from flows.wiring import Wiring
from senone.corpus.load import Corpus
from senone.urls import as_path
from tasks.insight import choose_examples, rank_suspects
from tasks.sources import describe_corpus, plain

_GMM_STAGES = ("train/sat", "train/lda", "train/tri", "train/mono")  # The last to be trained comes first.


def wire_report(wiring: Wiring, systems: Sequence[str]) -> None:
    """Call this after wiring the systems: the report covers every stage started so far."""
    stages, sources = wiring.stages, wiring.sources
    if aligner := next((name for name in _GMM_STAGES if name in stages), None):
        wiring.stage(
            "suspects",
            rank_suspects,
            features=wiring.features("features", "train"),
            lexicon=wiring.lexicon(),
            aligner=stages[aligner],
            audio=sources.audio["train"],
        )
    needed = {stage: stages[stage] for name in systems for stage in (f"model/{name}", f"score/{name}/dev")}
    dev = {"audio": sources.audio["dev"], "durations": plain(wiring.corpus.durations["dev"])}
    wiring.stage("examples", choose_examples, systems=list(systems), **dev, **needed)
    corpus, problems = plain(describe_corpus(wiring.corpus)), plain(_portable_problems(wiring.corpus))
    wiring.stage("report", write_report, systems=list(systems), corpus=corpus, problems=problems, **stages)


def _portable_problems(corpus: Corpus) -> list[str]:
    """With paths that start at the corpus's own folders, so that moving it leaves the report valid."""
    texts = [str(problem) for problem in corpus.problems]
    if not texts:
        return []
    utterances = [each for split in corpus.splits.values() for each in split]
    resources = filter(None, (corpus.lexicon, corpus.lm, corpus.lm_text, corpus.grammar))
    listings = [*(as_path(each.origin) for each in utterances), *resources]
    for folder in (_shared_folder(listings), _shared_folder(each.audio for each in utterances)):
        if folder.name:
            texts = [text.replace(f"{folder}{os.sep}", "").replace(f"{folder}:", ".:") for text in texts]
    return texts


def _shared_folder(files: Iterable[Path]) -> Path:
    first, *others = {file.absolute().parent for file in files}
    return next((each for each in (first, *first.parents) if all(one.is_relative_to(each) for one in others)), Path())
