"""Renders pages as one self-contained web page. Every text is escaped."""

import html
import re
from base64 import b64encode
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import jinja2
from markupsafe import Markup, escape

from thinkin.core.export.canvas import render_canvas
from thinkin.core.export.fonts import web_font
from thinkin.core.export.heatmap import cell_colours, draw_key
from thinkin.core.present.blocks import Block, Heatmap, Page, Paragraph, Table
from thinkin.core.present.captions import settings_of
from thinkin.core.present.colours import is_dark
from thinkin.core.present.window import span
from thinkin.core.results.run import Run
from thinkin.core.support.text import layer_label, printable, token_label

MAX_CELLS = 100_000
"""For each heatmap. A browser takes too long over more."""


class Claim(NamedTuple):
    """What a paper says of a result, to stand beside it."""

    anchor: str
    text: str
    findings: Sequence[str]


@dataclass(frozen=True)
class Section:
    page: Page
    runs: Sequence[Run]
    svg: bytes
    claim: Claim | None = None

    def figure_parts(self, kind: str) -> list[Block]:
        return [block for block in self.page.figure if type(block).__name__ == kind]

    @property
    def settings(self) -> Table:
        """With a row for each way in which the runs were made."""
        found = [settings_of(run) for run in self.runs]
        names = list(dict.fromkeys(name for own in found for name in own))
        rows = dict.fromkeys(tuple(own.get(name, "") for name in names) for own in found)
        return Table([name.replace("_", " ") for name in names], list(rows))


def _cells(heatmap: Heatmap) -> dict[str, Any]:
    """The cells are written here, since the template takes a third longer over so many."""
    palette, codes = cell_colours(heatmap.shading)
    styles = [f"background:{own}{';color:white' if is_dark(own) else ''}" for own in palette]
    positions = heatmap.positions[-(MAX_CELLS // len(heatmap.rows)) :]

    def cell(row: int, at: int) -> str:
        details = html.escape(printable("\n".join(heatmap.details(row, at)), keep_newlines=True))
        text = html.escape(token_label(heatmap.text(row, at)))
        return f'<td style="{styles[codes[row, at]]}" title="{details}">{text}</td>'

    rows = {row: Markup("".join(cell(row, at) for at in positions)) for row in heatmap.rows[::-1]}
    key = render_canvas(6, partial(draw_key, shading=heatmap.shading), ".svg")
    return {"positions": positions, "rows": rows, "key": key}


def _visible(value: object) -> object:
    return printable(value) if type(value) is str else value


def _with_newlines(text: str) -> Markup:
    return escape(printable(text, keep_newlines=True))


def _data_url(content: bytes, kind: str = "image/svg+xml") -> str:
    return f"data:{kind};base64,{b64encode(content).decode()}"


def web_page(title: str, sections: Sequence[Section], lead: Sequence[Paragraph] = ()) -> bytes:
    templates = jinja2.Environment(
        autoescape=True, finalize=_visible, trim_blocks=True, lstrip_blocks=True
    )
    templates.filters |= {"with_newlines": _with_newlines, "data_url": _data_url, "span": span}
    templates.filters |= {"token": token_label, "layer": layer_label, "cells": _cells}
    template = templates.from_string(Path(__file__).with_name("page.html").read_text("utf-8"))
    content = template.render(title=title, sections=sections, lead=lead)
    if font := web_font(set(re.sub("<[^>]*>", "", content))):
        source = _data_url(font, "font/woff")
        face = f'@font-face {{ font-family: "thinkin CJK"; src: url({source}); }}'
        content = content.replace("<style>", f"<style>{face}", 1)
    return content.encode()
