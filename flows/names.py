"""A system's name: that of its first pass, then perhaps what rescores its lattices."""

from collections.abc import Iterable

COMBINED, BEST = "combined", "best"
DEEP = "deep"  # The network of `best`, alone.
RESCORINGS = NGRAM, RNNLM = "+ngram", "+rnnlm"


def split_name(name: str) -> tuple[str, str]:
    """`tdnn+smbr+rnnlm` is `tdnn+smbr` and `+rnnlm`. The second is empty for a first pass."""
    rescoring = next((each for each in RESCORINGS if name.endswith(each)), "")
    return name.removesuffix(rescoring), rescoring


def rate_name(unit: str) -> str:
    return "PER" if unit == "phone" else "WER"


def is_combined(name: str) -> bool:
    return split_name(name)[0] == COMBINED


def section_of(system: str) -> str:
    """The section of the recipe that has a trained system's settings."""
    return BEST if system == DEEP else system.partition("-")[0]


def by_pass(names: Iterable[str]) -> dict[str, list[str]]:
    """Under headings, for results with the first-pass language model cannot be compared with rescored ones."""
    groups: dict[str, list[str]] = {"first pass": [], "rescored with larger language models": []}
    first_pass, rescored = groups.values()
    for name in names:
        (rescored if split_name(name)[1] else first_pass).append(name)
    return {heading: group for heading, group in groups.items() if group}
