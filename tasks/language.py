"""The stages `lexicon`, `lm`, `perplexity`, `vocabulary` and `graph/SYSTEM`."""

from pathlib import Path

from senone.corpus.records import Text, Unit
from senone.language.settings import NgramSettings
from senone.listing import warn_of
from senone.text import is_marker
from storage.workspace import Artifact
from tasks.job import Job, Source, Summary
from tasks.shards.language import measure_perplexity, write_graph, write_ngram, write_training_text, write_vocabulary

File = Source[Path] | None


def prepare_lexicon(
    job: Job, lexicon: File, transcripts: Source[Text], shards: Source[list[list[str]]], unit: Unit
) -> Summary:
    return lexicon_summary(
        job.cluster.run(write_training_text, job.folder, path_of(lexicon), transcripts.value, shards.value, unit)
    )


def lexicon_summary(summary: Summary) -> Summary:
    """With counts and warnings in place of the lists of words."""
    unknown, guessed = summary.pop("unknown"), summary.pop("guessed")
    warnings = warn_of(unknown, "training words have no pronunciation, and train the garbage phone")
    warnings += warn_of(guessed, "training words are not in the lexicon, and their pronunciations were guessed")
    return summary | {"unknown_words": len(unknown), "guessed_words": len(guessed), "warnings": warnings}


def read_lm(job: Job, lm: Source[Path]) -> Summary:
    return job.cluster.run(write_ngram, job.folder, lm.value, None, {}, NgramSettings())


def estimate_lm(job: Job, lm_text: File, transcripts: Source[Text], settings: NgramSettings) -> Summary:
    return job.cluster.run(write_ngram, job.folder, None, path_of(lm_text), transcripts.value, settings)


def report_perplexity(job: Job, lm: Artifact, transcripts: Source[Text]) -> Summary:
    return job.cluster.run(measure_perplexity, lm.path, list(transcripts.value.values()))


def prepare_vocabulary(
    job: Job, lm: Artifact | None, grammar: File, lexicon: File, training: Artifact, unit: Unit, unknown_words: bool
) -> Summary:
    summary = job.cluster.run(
        write_vocabulary,
        job.folder,
        lm and lm.path,
        path_of(grammar),
        path_of(lexicon),
        training.path,
        unit,
        unknown_words,
    )
    left_out = [word for word in summary.pop("left_out") if not is_marker(word)]
    return summary | {"warnings": warn_of(left_out, "words of the language model have no pronunciation")}


def make_graph(job: Job, acoustic: Artifact, vocabulary: Artifact) -> Summary:
    return job.cluster.run(write_graph, job.folder, acoustic.path, vocabulary.path)


def path_of(file: File) -> Path | None:
    return None if file is None else file.value
