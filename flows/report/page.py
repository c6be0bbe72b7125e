"""The report as one HTML file, with no script and no request to anywhere."""

from collections.abc import Sequence
from xml.etree.ElementTree import Element, tostring

from flows.report.document import Block, Excerpt, Figure, Figures, Paragraph, Section, Table
from flows.report.markup import data_url, element
from senone.scoring.alignment import Pair

_TITLE = "Senone report"
_POLICY = "default-src 'none'; style-src 'unsafe-inline'; img-src data:; media-src data:"
_STYLE = """
:root { color-scheme: light dark; --paper: #fff; --ink: #1c2128; --faint: #59636e; --line: #d8dee4; --link: #0b5cc4;
  --substitution: #ffe9b3; --deletion: #ffd7d5; --insertion: #cfe5ff; }
@media (prefers-color-scheme: dark) {
  :root { --paper: #14171c; --ink: #e4e8ee; --faint: #a3adb9; --line: #343b45; --link: #7ab4ff;
    --substitution: #54400a; --deletion: #632323; --insertion: #1b3f6e; }
}
body { max-width: 1040px; margin: 0 auto; padding: 8px 16px 48px; background: var(--paper); color: var(--ink);
  font: 15px/1.5 system-ui, sans-serif; overflow-wrap: anywhere; }
h1 { margin: 16px 0 4px; font-size: 26px; }
h2 { margin: 28px 0 8px; padding-bottom: 4px; border-bottom: 1px solid var(--line); font-size: 20px; }
h3, summary { margin: 16px 0 4px; font-size: 15px; font-weight: 600; }
summary { cursor: pointer; }
nav { display: flex; flex-wrap: wrap; gap: 4px 18px; }
a { color: var(--link); }
p { margin: 8px 0; }
.caution { padding: 8px 12px; border-radius: 6px; background: var(--substitution); }
.scroll { overflow-x: auto; }
table { border-collapse: collapse; font-variant-numeric: tabular-nums; }
th, td { padding: 4px 20px 4px 0; border-bottom: 1px solid var(--line); text-align: left; vertical-align: top; }
th { color: var(--faint); font-weight: 500; white-space: nowrap; }
td { white-space: nowrap; }
td.long { min-width: 16em; white-space: normal; }
.number { text-align: right; }
@media (max-width: 600px) { th, td { padding-right: 10px; font-size: 14px; } }
figure { margin: 12px 0; }
figcaption, small { color: var(--faint); font-size: 13px; font-weight: 400; }
.figures { display: flex; flex-wrap: wrap; gap: 0 16px; }
.figures figure { width: 330px; max-width: 100%; }
.figures svg { max-width: 100%; height: auto; }
article { display: flex; flex-wrap: wrap; align-items: center; gap: 6px 16px; padding: 10px 0;
  border-bottom: 1px solid var(--line); }
article > div { flex: 1 1 420px; min-width: 0; }
article h3 { margin: 0 0 4px; }
audio { width: 280px; max-width: 100%; height: 36px; }
.words { display: flex; flex-wrap: wrap; gap: 6px 2px; }
.words > span { padding: 1px 4px; border-radius: 4px; text-align: center; }
.words bdi { display: block; }
.correct bdi + bdi { color: var(--faint); }
.substitution { background: var(--substitution); }
.deletion { background: var(--deletion); }
.insertion { background: var(--insertion); }
"""
_LONG_CELL = 32  # Characters, above which a cell's text wraps.


def render_page(sections: Sequence[Section]) -> str:
    head = element(
        "head",
        element("meta", charset="utf-8"),
        element("meta", http_equiv="Content-Security-Policy", content=_POLICY),
        element("meta", name="viewport", content="width=device-width, initial-scale=1"),
        element("title", _TITLE),
        element("link", rel="icon", href="data:,"),
        element("style", _STYLE),
    )
    links = (element("a", section.title, href=f"#{section.key}") for section in sections)
    parts = (element("section", element("h2", each.title), *map(_block, each.blocks), id=each.key) for each in sections)
    body = element("body", element("h1", _TITLE), element("nav", *links), element("main", *parts))
    return f"<!doctype html>\n{tostring(element('html', head, body, lang='en'), 'unicode', method='html')}\n"


def _block(block: Block) -> Element:
    match block:
        case Paragraph():
            return element("p", block.text, class_="caution") if block.caution else element("p", block.text)
        case Table():
            return _table(block)
        case Figure():
            picture = element("div", block.svg, class_="scroll", role="img", aria_label=block.caption)
            return element("figure", element("figcaption", block.caption), picture)
        case Figures():
            return element("div", *map(_block, block.figures), class_="figures")
        case Excerpt():
            return _excerpt(block)


def _table(table: Table) -> Element:
    def cell(tag: str, column: int, text: str) -> Element:
        kind = "number" if column in table.numbers else "long" if len(text) > _LONG_CELL else None
        return element(tag, text, class_=kind) if kind else element(tag, text)

    def row(tag: str, texts: Sequence[str]) -> Element:
        return element("tr", *(cell(tag, column, text) for column, text in enumerate(texts)))

    head, body = element("thead", row("th", table.columns)), element("tbody", *(row("td", each) for each in table.rows))
    grid = element("div", element("table", head, body), class_="scroll")
    outer, heading = ("details", "summary") if table.folded else ("div", "h3")
    return element(outer, element(heading, table.title), grid)


def _excerpt(excerpt: Excerpt) -> Element:
    words = [excerpt.words] if isinstance(excerpt.words, str) else list(map(_pair, excerpt.words))
    heading = element("h3", element("bdi", excerpt.id), " ", element("small", excerpt.note))
    article = element("article", element("div", heading, element("div", *words, class_="words", dir="auto")))
    if excerpt.mp3:
        article.append(element("audio", controls="", aria_label=excerpt.id, src=data_url("audio/mpeg", excerpt.mp3)))
    return article


def _pair(pair: Pair) -> Element:
    return element("span", *(element("bdi", word or "***") for word in pair), class_=pair.kind, title=pair.kind)
