"""A picture of how a direct model's output lines up with the audio."""

import warnings
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from senone.arrays import Floats, Ints
from senone.corpus.records import Seconds

SUFFIXES = (".png", ".svg", ".pdf")
_MAX_TITLE_LETTERS = 90


class Picture(NamedTuple):
    title: str
    values: Floats  # (rows, columns); the columns span the utterance, and NaN is left blank
    rows: Sequence[tuple[float, str]]  # Labels, each at a row.
    row_label: str
    value_label: str
    path: Ints | None = None  # (points, 2) the column and the row of each


def draw(picture: Picture, seconds: Seconds, out: Path) -> None:
    """Write it in the format that the suffix names."""
    from matplotlib.figure import Figure

    height, width = picture.values.shape
    inches = np.clip([4 + seconds, 2 + 0.17 * len(picture.rows)], (7, 5), (24, 40))
    figure = Figure(figsize=tuple(inches), dpi=120, layout="constrained")
    axes = figure.subplots()
    extent = (0, seconds, -0.5, height - 0.5)
    image = axes.imshow(picture.values, origin="lower", aspect="auto", interpolation="nearest", extent=extent)
    figure.colorbar(image, label=picture.value_label)
    if picture.path is not None:
        axes.plot((picture.path[:, 0] + 0.5) * seconds / width, picture.path[:, 1], color="orangered", linewidth=2)
    title = picture.title if len(picture.title) <= _MAX_TITLE_LETTERS else picture.title[:_MAX_TITLE_LETTERS] + "…"
    axes.set_title(title, parse_math=False)
    axes.set_yticks([row for row, _ in picture.rows], [label for _, label in picture.rows], parse_math=False)
    axes.set(xlabel="Seconds", ylabel=picture.row_label)
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing|Matplotlib currently does not support")  # One a letter.
        figure.savefig(out)
