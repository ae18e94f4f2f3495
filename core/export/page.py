"""Builds a self-contained web page. It is a tree of elements, so no text can become markup."""

from base64 import b64encode
from collections.abc import Iterable, Sequence
from pathlib import Path
from string import Template
from xml.etree.ElementTree import Element, SubElement, tostring

from thinkin.core.export.fonts import web_font
from thinkin.core.present.captions import settings_of
from thinkin.core.results.run import Run
from thinkin.core.support.text import printable


def add(parent: Element, tag: str, text: str = "", style_class: str = "", **more: str) -> Element:
    element = SubElement(parent, tag, more | ({"class": style_class} if style_class else {}))
    element.text = printable(text, keep_newlines=tag == "pre")
    return element


def new_page(title: str) -> Element:
    add(body := Element("body"), "h1", title)
    return body


def add_notes(parent: Element, notes: Iterable[str]) -> None:
    for note in dict.fromkeys(notes):
        add(parent, "p", note, "note")


def add_figure(parent: Element, svg: bytes, description: str) -> None:
    source = f"data:image/svg+xml;base64,{b64encode(svg).decode()}"
    add(parent, "img", src=source, alt=printable(description))


def add_folded(parent: Element, title: str) -> Element:
    add(details := add(parent, "details"), "summary", title)
    return details


def add_table(
    parent: Element,
    header: Iterable[str],
    rows: Iterable[Iterable[str]] = (),
    style_class: str = "",
) -> Element:
    """Returns the table's body. A string among the rows heads those after it."""
    table = add(add(parent, "div", "", "scroll"), "table", "", style_class)
    heading, body = add(add(table, "thead"), "tr"), add(table, "tbody")
    for name in header:
        add(heading, "th", name)
    for row in rows:
        line = add(body, "tr")
        if isinstance(row, str):
            add(line, "th", row, colspan=str(len(heading)))
            continue
        for text in row:
            add(line, "td", text)
    return body


def add_facts(parent: Element, runs: Sequence[Run]) -> None:
    """How the runs were made, with a row for each way."""
    found = [settings_of(run) for run in runs]
    names = list(dict.fromkeys(name for run in found for name in run))
    rows = dict.fromkeys(tuple(run.get(name, "") for name in names) for run in found)
    add_table(parent, [name.replace("_", " ") for name in names], rows)


def encode_page(body: Element) -> bytes:
    title = Element("title")
    title.text = body.findtext("h1")
    face = ""
    if font := web_font(set("".join(body.itertext()))):
        source = f"url(data:font/woff;base64,{b64encode(font).decode()})"
        face = f'@font-face {{ font-family: "thinkin CJK"; src: {source}; }}'
    template = Template(Path(__file__).with_name("page.html").read_text(encoding="utf-8"))
    parts = {part.tag: tostring(part, "unicode", method="html") for part in (title, body)}
    return template.substitute(parts, font=face).encode()
