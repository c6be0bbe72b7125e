"""Which training recordings are too long to be trained on whole."""

from collections.abc import Sequence

from senone.corpus.records import Seconds

LONGEST_UNCUT_SECONDS = 40  # The aligner takes up to this as one utterance.
_LONG_SHARE = 0.25


def find_long(durations: Sequence[Seconds], max_seconds: Seconds) -> list[int]:
    """The indices of those to cut. A few of a minute or two, among many short ones, are not worth a model to cut by."""
    long = [index for index, seconds in enumerate(durations) if seconds > LONGEST_UNCUT_SECONDS]
    lengths = [durations[index] for index in long]
    return long if max(lengths, default=0) > max_seconds or sum(lengths) > _LONG_SHARE * sum(durations) else []
