"""Error rates of a set of hypotheses."""

from collections import Counter, defaultdict
from collections.abc import Hashable, Iterable, Mapping, Sequence

import numpy as np
from pydantic import BaseModel, ConfigDict
from rapidfuzz.distance import Levenshtein

from senone.scoring.alignment import Pair, align_words
from senone.scoring.bootstrap import bootstrap_interval
from senone.scoring.settings import EditCosts

Transcripts = Mapping[str, Sequence[str]]  # Words by utterance id
Alignments = Mapping[str, Sequence[Pair]]


class ErrorCounts(BaseModel):
    """The errors in some utterances. Rates are fractions; with no reference words they are the number of errors."""

    model_config = ConfigDict(frozen=True)

    error_rate: float
    substitutions: int
    deletions: int
    insertions: int
    words: int
    utterances: int
    wrong_utterances: int

    @property
    def errors(self) -> int:
        return self.substitutions + self.deletions + self.insertions


class Score(ErrorCounts):
    """The errors in a whole test set."""

    character_error_rate: float  # The spaces between words count as characters.
    interval: tuple[float, float]  # 95%, of the error rate
    speakers: dict[str, ErrorCounts]  # Of the utterances that name one


def count_errors(reference: Sequence[Hashable], hypothesis: Sequence[Hashable]) -> int:
    """The edit distance between two sequences of words, word ids or characters."""
    return Levenshtein.distance(reference, hypothesis)


def score(
    references: Transcripts,
    hypotheses: Transcripts,
    speakers: Mapping[str, str | None] | None = None,
    costs: EditCosts | None = None,
) -> Score:
    """Score every reference. One without a hypothesis counts as deletions; a hypothesis without one is not scored."""
    return score_alignments(align_all(references, hypotheses, costs), speakers)


def align_all(references: Transcripts, hypotheses: Transcripts, costs: EditCosts | None = None) -> Alignments:
    """The alignment of each reference with its hypothesis."""
    return {id_: align_words(words, hypotheses.get(id_, ()), costs) for id_, words in references.items()}


def score_alignments(alignments: Alignments, speakers: Mapping[str, str | None] | None = None) -> Score:
    by_speaker = defaultdict(list)
    characters = character_errors = 0
    for id_, pairs in alignments.items():
        if speakers and (speaker := speakers.get(id_)):
            by_speaker[speaker].append(pairs)
        reference = " ".join(pair.reference for pair in pairs if pair.reference)
        characters += len(reference)
        character_errors += count_errors(reference, " ".join(pair.hypothesis for pair in pairs if pair.hypothesis))
    each = utterance_errors(alignments).values()
    return Score(
        **tally(alignments.values()).model_dump(),
        character_error_rate=character_errors / max(characters, 1),
        interval=bootstrap_interval(np.array([one.errors for one in each]), np.array([one.words for one in each])),
        speakers={speaker: tally(by_speaker[speaker]) for speaker in sorted(by_speaker)},
    )


def tally(alignments: Iterable[Sequence[Pair]]) -> ErrorCounts:
    """The errors in some alignments, added up."""
    kinds: Counter[str] = Counter()
    wrong = []
    for pairs in alignments:
        kinds.update(pair.kind for pair in pairs)
        wrong.append(any(pair.reference != pair.hypothesis for pair in pairs))
    words = kinds.total() - kinds["insertion"]
    return ErrorCounts(
        error_rate=(kinds.total() - kinds["correct"]) / max(words, 1),
        substitutions=kinds["substitution"],
        deletions=kinds["deletion"],
        insertions=kinds["insertion"],
        words=words,
        utterances=len(wrong),
        wrong_utterances=sum(wrong),
    )


def utterance_errors(alignments: Alignments) -> dict[str, ErrorCounts]:
    return {id_: tally([pairs]) for id_, pairs in alignments.items()}


def commonest_confusions(alignments: Alignments, limit: int = 10) -> list[tuple[Pair, int]]:
    """The most frequent substitutions, deletions and insertions, with how often each happens."""
    counts = Counter(pair for pairs in alignments.values() for pair in pairs if pair.kind != "correct")
    return sorted(counts.items(), key=lambda item: (-item[1], item[0].reference or "", item[0].hypothesis or ""))[
        :limit
    ]
