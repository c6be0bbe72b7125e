"""Finds the lexicon, language model, text and grammar that lie with a corpus."""

import fnmatch
import re
from collections.abc import Iterable
from itertools import product
from pathlib import Path

from senone.problems import Problems

# For each resource, patterns in order of preference, matched in lower case and without ".gz".
PATTERNS = {
    "lexicon": ("lexicon.txt", "lexiconp.txt", "lexicon.[tc]sv", "*-lexicon.txt", "*.dict", "*.dic"),
    "lm": ("lm.arpa", "*.arpa", "*.lm"),
    "lm_text": ("lm_text.txt",),
    "grammar": ("grammar.jsgf", "wordlist.txt"),
}
_ANY = re.compile("|".join(fnmatch.translate(each) for patterns in PATTERNS.values() for each in patterns))
_FOLDERS = (".", "etc", "local/dict", "data/local/dict")  # SphinxTrain's and Kaldi's places follow our own.


def find_resources(roots: Iterable[Path], problems: Problems) -> dict[str, Path | None]:
    """The file for each key of PATTERNS, from the first root that has one. A manifest stands for its folder."""
    files: list[list[Path]] = []
    for root, folder in product(dict.fromkeys(root.parent if root.is_file() else root for root in roots), _FOLDERS):
        try:
            files.append([each for each in (root / folder).iterdir() if is_resource(each.name)])
        except OSError:
            continue
    found = {kind: _choose(files, patterns, problems) for kind, patterns in PATTERNS.items()}
    if found["lm"] and found["grammar"]:
        problems.warn(
            found["grammar"], f"this is not used, because there is {found['lm'].name}", "Keep one of the two."
        )
        found["grammar"] = None
    return found


def is_resource(name: str) -> bool:
    """Whether a file's name matches any of PATTERNS."""
    return not name.startswith(".") and bool(_ANY.match(name.lower().removesuffix(".gz")))


def _matches(name: str, pattern: str) -> bool:
    return fnmatch.fnmatchcase(name.lower().removesuffix(".gz"), pattern)


def _choose(files: list[list[Path]], patterns: tuple[str, ...], problems: Problems) -> Path | None:
    for folder in files:
        for pattern in patterns:
            if found := sorted(each for each in folder if _matches(each.name, pattern)):
                if len(found) > 1:
                    message = f"it is unclear whether to use this file or {found[1].name}"
                    problems.refuse(found[0], message, f"Keep one, and name it {patterns[0]}.")
                return found[0]
    return None
