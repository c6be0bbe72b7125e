"""HTML and SVG as trees. Text only ever becomes a text node, so it cannot become markup."""

import base64
import re
from xml.etree.ElementTree import Element

_UNPRINTABLE = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")  # XML has no way to write these.


def printable(text: str) -> str:
    return _UNPRINTABLE.sub("\ufffd", text)


def element(tag: str, *children: Element | str, **attributes: str | float) -> Element:
    """Write the attributes `class` and `font-size` as `class_` and `font_size`."""
    node = Element(tag)
    for name, value in attributes.items():
        node.set(name.rstrip("_").replace("_", "-"), printable(value) if isinstance(value, str) else f"{value:.5g}")
    for child in children:
        if not isinstance(child, str):
            node.append(child)
        elif len(node):
            node[-1].tail = (node[-1].tail or "") + printable(child)
        else:
            node.text = (node.text or "") + printable(child)
    return node


def data_url(media_type: str, content: bytes) -> str:
    return f"data:{media_type};base64,{base64.b64encode(content).decode()}"
