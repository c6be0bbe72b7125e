"""What the commands that use a finished model share."""

import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, TypeVar

from typer import Argument, Exit, Option

from flows.environment import loading
from flows.messages import warn
from senone.errors import InputError
from senone.urls import as_folder, as_path

if TYPE_CHECKING:
    from senone.alignment.aligner import Aligner
    from senone.corpus.records import Utterance
    from senone.model import ModelCard
    from senone.recognizer import Recognizer


def _model_folder(text: str) -> Path:
    if (folder := as_folder(text)).name == "current" and not folder.exists():
        raise InputError(f"There is no {text} yet. `senone train --promote` makes it, and so does the nightly run.")
    return folder


Model = Annotated[Path, Argument(parser=_model_folder, help="A model's folder or URL.", show_default=False)]
Recordings = Annotated[
    list[Path],
    Argument(parser=as_path, help="Recordings, folders of them, or manifests.", show_default=False),
]
Corpus = Annotated[
    Path, Argument(parser=as_path, help="Audio with transcripts, in any layout that `train` reads.", show_default=False)
]
Speaker = Annotated[str | None, Option(metavar="NAME", help="All are of this one speaker, so adapt to them together.")]
LexiconFile = Annotated[
    Path | None, Option(parser=as_path, metavar="PATH", help="Pronunciations that add to the model's or replace them.")
]
LmFile = Annotated[
    Path | None, Option(parser=as_path, metavar="PATH", help="An ARPA language model, in place of the model's.")
]
GrammarFile = Annotated[
    Path | None,
    Option(parser=as_path, metavar="PATH", help="A JSGF grammar or a list of phrases, in place of the language model."),
]
AllowCommands = Annotated[bool, Option("--allow-commands", help="Run unknown wav.scp commands in a shell.")]
Workers = Annotated[int | None, Option(min=1, max=256, help="Threads. Default: one for each core, up to 8.")]

Result = TypeVar("Result")


@contextmanager
def starting() -> Iterator[None]:
    """Around a command's imports and loading, which are most of a short run."""
    for name in ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"):
        os.environ.setdefault(name, "1")  # The cores go to recordings, not to matrix products.
    with loading():
        yield


def threads(workers: int | None) -> int:
    from senone.transcription.batch import default_workers

    return workers or default_workers()


def load_card(model: Path) -> "ModelCard":
    """To refuse what the model cannot do before anything slow."""
    with starting():
        from senone.model import ModelCard

    return ModelCard.load(model)


def load_recognizer(
    model: Path, lexicon: Path | None, lm: Path | None, grammar: Path | None, streaming: bool = False
) -> "Recognizer":
    with starting():
        from senone.recognizer import Recognizer

        if streaming:
            load_card(model := _single(model)).require("streaming", "live audio")
        recognizer = Recognizer.load(model, lexicon=lexicon, lm=lm, grammar=grammar)
    for warning in recognizer.warnings:
        warn(f"Warning: {warning}")
    return recognizer


def load_aligner(
    model: Path, corpus: Path, lexicon: Path | None, allow_commands: bool
) -> tuple["Aligner", list["Utterance"]]:
    with starting():
        from senone.alignment.aligner import Aligner
        from senone.problems import Problems
        from senone.transcription.inputs import read_corpus

    load_card(model := _single(model)).require_hmms("alignment")
    utterances = read_corpus(corpus, problems := Problems(), allow_commands)
    problems.raise_if_fatal()
    words = {word for each in utterances for word in each.words}
    aligner = Aligner.load(model, words, lexicon or _own_lexicon(model, corpus))
    for warning in (*problems, *aligner.warnings):
        warn(f"Warning: {warning}")
    return aligner, utterances


def _single(model: Path) -> Path:
    """For what needs one acoustic model."""
    if (leader := load_card(model).leader(model)) != model:
        warn(f"This model combines several. Using the one with the largest share, {leader.name}.")
    return leader


def _own_lexicon(model: Path, corpus: Path) -> Path | None:
    """The lexicon that lies with a corpus, unless it was written for other phones than the model's."""
    from senone.corpus.resources import find_resources
    from senone.hmm.model import Hmm
    from senone.language.extension import read_lexicon_for
    from senone.problems import Problems
    from senone.transcription.loading import reading_model

    if path := find_resources([corpus], Problems())["lexicon"]:
        with reading_model(model):
            phones = Hmm.load(model).phones
        try:
            read_lexicon_for(path, phones)
        except InputError as error:
            warn(f"Warning: the corpus's lexicon is not used. {str(error).splitlines()[0]}")
            return None
    return path


@contextmanager
def writing(path: Path) -> Iterator[None]:
    try:
        yield
    except BrokenPipeError:
        raise
    except OSError as error:
        raise InputError(f"{error.filename or path}: cannot be written: {error.strerror}") from None


class Failures:
    """Reports what goes wrong with one recording, so that the rest go on and the command fails at its end."""

    def __init__(self) -> None:
        self.count = 0

    def find(self, paths: list[Path], speaker: str | None, allow_commands: bool) -> list["Utterance"]:
        from dataclasses import replace

        from senone.problems import Problems
        from senone.transcription.inputs import find_recordings

        problems = Problems()
        utterances = find_recordings(paths, problems, allow_commands)
        for problem in problems:
            warn(f"{'Error' if problem.fatal else 'Warning'}: {problem}")
            self.count += problem.fatal
        return [replace(each, speaker=speaker) for each in utterances] if speaker else utterances

    def without(
        self, results: Iterable[tuple["Utterance", Result | InputError]]
    ) -> Iterator[tuple["Utterance", Result]]:
        for utterance, result in results:
            if isinstance(result, InputError):
                warn(f"Error: {result}")
                self.count += 1
            else:
                yield utterance, result

    def exit_if_any(self) -> None:
        if self.count:
            raise Exit(1)
