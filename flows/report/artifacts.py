"""The report as Prefect artifacts: Markdown for each section, with its figures inside.

An image artifact would not do: the UI prints its whole address, which here is the picture's bytes.
"""

import json
import re
from collections.abc import Sequence
from xml.etree.ElementTree import tostring

from flows.report.document import Block, Excerpt, Figure, Figures, Paragraph, Section, Table
from flows.report.markup import data_url, element, printable
from senone.scoring.display import describe_alignment

_MOST_ROWS = 200  # Each run stores its artifacts again, so the long lists are whole only in the page.
_MOST_CHARACTERS = 2000
_PUNCTUATION = re.compile(r"[!-/:-@\[-`{-~]")
# Addresses become links even when escaped, unless something invisible parts them.
_ADDRESS = re.compile(r"(?i)\\@|\\:(?=\\/)|www(?=\\\.)")


def render_artifacts(sections: Sequence[Section]) -> list[dict[str, str]]:
    """The `key`, `type`, `description` and `data` of each artifact."""
    artifacts = []
    for section in sections:
        markdown = "\n\n".join(map(_block, section.blocks))
        artifacts.append(_artifact(section.key, "markdown", section.title, markdown))
        for table in section.blocks:
            if isinstance(table, Table) and table.key:
                rows = [dict(zip(table.columns, row, strict=True)) for row in table.rows]
                artifacts.append(_artifact(table.key, "table", table.title, json.dumps(rows)))
    return artifacts


def escape(text: str) -> str:
    """Markdown that shows as this text, on one line."""
    return _ADDRESS.sub(r"\g<0><!---->", _PUNCTUATION.sub(r"\\\g<0>", " ".join(printable(text).split())))


def _artifact(key: str, kind: str, title: str, data: str) -> dict[str, str]:
    return {"key": key, "type": kind, "description": escape(title), "data": data}


def _block(block: Block) -> str:
    match block:
        case Paragraph():
            return f"**{escape(block.text)}**" if block.caution else escape(block.text)
        case Table():
            return _table(block)
        case Figure():
            # An image cannot see the UI's theme, so it brings its own paper.
            svg = element("svg", *block.svg, **block.svg.attrib, style="background:#fff;color:#1c2128")
            return f"{escape(block.caption)}\n\n![Figure]({data_url('image/svg+xml', tostring(svg))})"
        case Figures():
            return "\n\n".join(map(_block, block.figures))
        case Excerpt():
            words = escape(block.words) if isinstance(block.words, str) else _code(describe_alignment(block.words, 56))
            return f"#### {escape(block.id)}\n\n{escape(block.note)}\n\n{words}"


def _table(table: Table) -> str:
    def row(cells: Sequence[str]) -> str:
        short = (cell if len(cell) <= _MOST_CHARACTERS else f"{cell[:_MOST_CHARACTERS]} …" for cell in cells)
        return f"| {' | '.join(map(escape, short))} |"

    sides = "|".join("--:" if column in table.numbers else ":--" for column in range(len(table.columns)))
    lines = [f"### {escape(table.title)}", "", row(table.columns), f"|{sides}|", *map(row, table.rows[:_MOST_ROWS])]
    if len(table.rows) > _MOST_ROWS:
        lines += ["", f"The HTML report has {len(table.rows) - _MOST_ROWS:,} more rows."]
    return "\n".join(lines)


def _code(text: str) -> str:
    """An indented block has no closing mark that its text could imitate."""
    return "\n".join(f"    {line}" for line in printable(text).splitlines())
