"""`senone align` and `senone export`."""

import re
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Option

from flows.commands import using
from senone.errors import InputError
from senone.urls import as_path

if TYPE_CHECKING:
    from senone.corpus.records import Utterance

Out = Annotated[Path, Option(parser=as_path, metavar="DIR", help="The folder to write to.", show_default=False)]


def align(
    model: using.Model,
    corpus: using.Corpus,
    out: Out,
    lexicon: using.LexiconFile = None,
    workers: using.Workers = None,
    allow_commands: using.AllowCommands = False,
) -> None:
    """Time the words and phones of transcripts, and cut long recordings into utterances."""
    aligner, utterances = using.load_aligner(model, corpus, lexicon, allow_commands)

    from senone.alignment.cutting import MISMATCHES_FILE
    from senone.alignment.files import MANIFEST_FILE, write_alignments

    _prepare(out, corpus, utterances)
    failures = using.Failures()
    with using.writing(out):
        counts = write_alignments(out, failures.without(aligner.align_all(utterances, using.threads(workers))))
    print(f"Aligned {counts['aligned']} of {len(utterances)}. TextGrids, words.ctm and phones.ctm are in {out}.")
    print(f"{out / MANIFEST_FILE} lists {counts['utterances']} utterances to train on.")
    if counts["from_commands"]:
        print(f"It leaves out the {counts['from_commands']} whose audio a command makes, since it can only name files.")
    if counts["mismatches"]:
        print(f"{out / MISMATCHES_FILE} lists {counts['mismatches']} places where audio and transcript disagree.")
    failures.exit_if_any()


def export(
    model: using.Model,
    corpus: using.Corpus,
    out: Out,
    lexicon: using.LexiconFile = None,
    workers: using.Workers = None,
    allow_commands: using.AllowCommands = False,
) -> None:
    """Write a corpus's features and alignments as Kaldi archives."""
    aligner, utterances = using.load_aligner(model, corpus, lexicon, allow_commands)

    from senone.alignment.kaldi_archives import export_alignments, in_kaldi_order

    _prepare(out, corpus, utterances)
    failures = using.Failures()
    results = failures.without(aligner.align_all(in_kaldi_order(utterances), using.threads(workers)))
    with using.writing(out):
        count = export_alignments(out, aligner.model.hmm, results)
    print(f"Exported {count} of {len(utterances)} utterances to {out}, with {aligner.model.hmm.tree.num_senones} pdfs.")
    failures.exit_if_any()


def _prepare(out: Path, corpus: Path, utterances: list["Utterance"]) -> None:
    """Among the corpus's files, results could replace transcripts, or be taken for them next time."""
    place, sources = out.resolve(), {as_path(re.sub(r":\d+$", "", each.origin)) for each in utterances}
    is_folder_of_pairs = any(path.suffix.lower() in (".txt", ".lab", ".textgrid") for path in sources)
    if place in {path.parent for path in sources} or (is_folder_of_pairs and place.is_relative_to(corpus.resolve())):
        raise InputError(f"{out} is among the corpus's own files. Name a folder outside it.")
    with using.writing(out):
        out.mkdir(parents=True, exist_ok=True)
