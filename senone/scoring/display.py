"""Scores and alignments as plain text."""

from collections.abc import Iterator, Sequence

from rich.cells import cell_len

from senone.scoring.alignment import Pair
from senone.scoring.errors import ErrorCounts, Score
from senone.scoring.significance import Comparison

_MARKS = {"correct": "", "substitution": "S", "deletion": "D", "insertion": "I"}
_LABELS = ("REF:", "HYP:", "    ")


def describe_counts(counts: ErrorCounts) -> str:
    return (
        f"{counts.error_rate:.2%} ({counts.errors} errors in {counts.words} words: {counts.substitutions} substituted, "
        f"{counts.deletions} deleted, {counts.insertions} inserted)"
    )


def describe_score(score: Score) -> str:
    width = max(map(cell_len, score.speakers), default=0)
    lines = [
        *(f"{_padded(speaker, width)}  {describe_counts(counts)}" for speaker, counts in score.speakers.items()),
        f"WER {describe_counts(score)}",
        f"95% interval {score.interval[0]:.2%} to {score.interval[1]:.2%}",
        f"CER {score.character_error_rate:.2%}",
        f"{score.wrong_utterances} of {score.utterances} utterances have an error",
    ]
    return "\n".join(lines)


def describe_comparison(comparison: Comparison) -> str:
    low, high = comparison.interval
    return (
        f"{100 * comparison.difference:+.2f} points (95% interval {100 * low:+.2f} to {100 * high:+.2f}), "
        f"p = {comparison.p_value:.2g}"
    )


def describe_confusion(pair: Pair) -> str:
    if pair.kind == "substitution":
        return f"{pair.reference} -> {pair.hypothesis}"
    return f"{pair.reference} deleted" if pair.reference else f"{pair.hypothesis} inserted"


def describe_alignment(pairs: Sequence[Pair], width: int = 100) -> str:
    """Reference over hypothesis over S, D or I, in blocks that fit `width`. Stars stand for an absent word."""
    return "\n".join(" ".join(row).rstrip() for block in _blocks(pairs, width) for row in zip(*block, strict=True))


def _blocks(pairs: Sequence[Pair], width: int) -> Iterator[list[tuple[str, ...]]]:
    block: list[tuple[str, ...]] = [_LABELS]
    used = len(_LABELS[0])
    for pair in pairs:
        size = max(1, *(cell_len(word or "") for word in pair))
        if used + 1 + size > width and len(block) > 1:
            yield block
            block, used = [_LABELS], len(_LABELS[0])
        cells = (pair.reference or "*" * size, pair.hypothesis or "*" * size, _MARKS[pair.kind])
        block.append(tuple(_padded(cell, size) for cell in cells))
        used += 1 + size
    yield block


def _padded(text: str, width: int) -> str:
    return text + " " * (width - cell_len(text))
