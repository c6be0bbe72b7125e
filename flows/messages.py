"""Text for the terminal, which names from the user's files must not steer."""

import sys


def printable(text: object) -> str:
    """On one line, with control characters spelled out."""
    return "".join(each if each.isprintable() else ascii(each)[1:-1] for each in str(text))


def printable_lines(text: object) -> str:
    return "\n".join(map(printable, str(text).split("\n")))


def warn(message: object) -> None:
    print(printable(message), file=sys.stderr)
