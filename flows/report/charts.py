"""Curves and bars as SVG. Lines and text take the colour of the page around them."""

import math
from collections.abc import Mapping, Sequence
from xml.etree.ElementTree import Element

import numpy as np

from flows.report.markup import element

BLUE, ORANGE = "#3b82d6", "#d9730d"  # Both show on white and on black.
_WIDTH, _HEIGHT = 330, 190
_LEFT, _RIGHT, _TOP, _BOTTOM = 44, 14, 24, 36
_BAR_ROW = 26
_CHARACTER_WIDTH = 7


def canvas(width: float, height: float, *shapes: Element) -> Element:
    size: dict[str, str | float] = {"width": width, "height": height, "viewBox": f"0 0 {width:.5g} {height:.5g}"}
    font = {"font_family": "system-ui, sans-serif", "font_size": "12"}
    return element("svg", *shapes, xmlns="http://www.w3.org/2000/svg", fill="currentColor", **size, **font)


def label(text: str, x: float, y: float, anchor: str = "middle", **attributes: str | float) -> Element:
    """`y` is the middle of the text's height."""
    return element("text", text, x=x, y=y, dy="0.35em", text_anchor=anchor, **attributes)


def rule(x1: float, y1: float, x2: float, y2: float, opacity: float = 0.15) -> Element:
    return element("line", x1=x1, y1=y1, x2=x2, y2=y2, stroke="currentColor", opacity=opacity)


def ticks(low: float, high: float, least_step: float = 0) -> list[float]:
    """A few round numbers, from at most `low` to at least `high`."""
    rough = max((high - low) / 5, least_step) or 1
    power = 10.0 ** math.floor(math.log10(rough))
    step = next(power * factor for factor in (1, 2, 5, 10) if power * factor >= rough)
    first = math.floor(low / step)
    return [index * step for index in range(first, max(math.ceil(high / step), first + 1) + 1)]


def curves(series: Mapping[str, Sequence[float | None]], step_name: str, first_step: int = 1) -> Element:
    """One or two named curves over the same steps. None, which is how a manifest stores NaN, is left out."""
    points = {
        name: [(step, value) for step, value in enumerate(values, first_step) if value is not None]
        for name, values in series.items()
    }
    values = [value for each in points.values() for _, value in each] or [0]
    last_step = first_step + max(*map(len, series.values()), 2) - 1
    levels = ticks(min(values), max(values))

    def x(step: float) -> float:
        return float(np.interp(step, (first_step, last_step), (_LEFT, _WIDTH - _RIGHT)))

    def y(value: float) -> float:
        return float(np.interp(value, (levels[0], levels[-1]), (_HEIGHT - _BOTTOM, _TOP)))

    shapes = [label(step_name, x((first_step + last_step) / 2), _HEIGHT - 8)]
    for level in levels:
        shapes += [rule(_LEFT, y(level), _WIDTH - _RIGHT, y(level)), label(f"{level:g}", _LEFT - 6, y(level), "end")]
    steps = (step for step in ticks(first_step, last_step, least_step=1) if first_step <= step <= last_step)
    shapes += [label(f"{step:g}", x(step), _HEIGHT - _BOTTOM + 12) for step in steps]
    for index, (name, curve) in enumerate(points.items()):
        colour, left = (BLUE, ORANGE)[index], _LEFT + 90 * index
        pen = {"stroke": colour, "stroke_width": "2", "stroke_dasharray": "5 3" if index else "none"}
        path = " ".join(f"{x(step):.1f},{y(value):.1f}" for step, value in curve)
        shapes += [element("polyline", points=path, fill="none", **pen)]
        shapes += [element("circle", cx=x(step), cy=y(value), r=3, fill=colour) for step, value in curve[-1:]]
        if len(series) > 1:
            shapes += [element("line", x1=left, x2=left + 18, y1=8, y2=8, **pen), label(name, left + 23, 8, "start")]
    return canvas(_WIDTH, _HEIGHT, *shapes)


def bars(rates: Mapping[str, tuple[float, float, float]], highest: float) -> Element:
    """Each name's rate, with the low and high ends of its interval, on a scale up to at least `highest`."""
    left, bottom = 12 + _CHARACTER_WIDTH * max(map(len, rates)), _BAR_ROW * len(rates) + 4
    levels = ticks(0, 100 * highest)

    def x(rate: float) -> float:
        return float(np.interp(100 * rate, (0, levels[-1]), (left, _WIDTH - 20)))

    shapes = []
    for level in levels:
        shapes += [rule(x(level / 100), 0, x(level / 100), bottom), label(f"{level:g}%", x(level / 100), bottom + 10)]
    for index, (name, (rate, low, high)) in enumerate(rates.items()):
        y = _BAR_ROW * (index + 0.5) + 2
        shapes += [
            label(name, left - 6, y, "end"),
            element("rect", x=left, y=y - 8, width=x(rate) - left, height=16, fill=BLUE),
            rule(x(low), y, x(high), y, opacity=1),
            *(rule(x(end), y - 4, x(end), y + 4, opacity=1) for end in (low, high)),
        ]
    return canvas(_WIDTH, bottom + 20, *shapes)
