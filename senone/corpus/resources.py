"""Finds the lexicon, language model, text and grammar that lie with a corpus."""

from fnmatch import fnmatchcase
from pathlib import Path

from senone.corpus.problems import Problems

# For each resource, patterns in order of preference, matched in lower case and without ".gz".
PATTERNS = {
    "lexicon": ("lexicon.txt", "lexiconp.txt", "lexicon.tsv", "*-lexicon.txt", "*.dict", "*.dic"),
    "lm": ("lm.arpa", "*.arpa", "*.lm"),
    "lm_text": ("lm_text.txt",),
    "grammar": ("grammar.jsgf", "wordlist.txt"),
}
_FOLDERS = (".", "etc", "local/dict", "data/local/dict")  # SphinxTrain's and Kaldi's places follow our own.


def find_resources(corpus: Path, problems: Problems) -> dict[str, Path | None]:
    """The file for each key of PATTERNS, or None. `corpus` is a folder, or a manifest in one."""
    root = corpus.parent if corpus.is_file() else corpus
    files: list[list[Path]] = []
    for folder in _FOLDERS:
        try:
            files.append([each for each in (root / folder).iterdir() if resource_kind(each.name)])
        except OSError:
            continue
    return {kind: _choose(files, patterns, problems) for kind, patterns in PATTERNS.items()}


def resource_kind(name: str) -> str | None:
    """The key of PATTERNS that a file's name matches."""
    if name.startswith(".") or name.endswith((".wav", ".flac", ".mp3")):  # The bulk of a flat folder.
        return None
    return next((kind for kind, patterns in PATTERNS.items() if any(_matches(name, each) for each in patterns)), None)


def _matches(name: str, pattern: str) -> bool:
    return fnmatchcase(name.lower().removesuffix(".gz"), pattern)


def _choose(files: list[list[Path]], patterns: tuple[str, ...], problems: Problems) -> Path | None:
    for folder in files:
        for pattern in patterns:
            if found := sorted(each for each in folder if _matches(each.name, pattern)):
                if len(found) > 1:
                    message = f"it is unclear whether to use this file or {found[1].name}"
                    problems.refuse(found[0], message, f"Keep one, and name it {patterns[0]}.")
                return found[0]
    return None
