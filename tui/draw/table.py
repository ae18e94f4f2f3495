"""Renders a table, and the figures under a panel's charts."""

import re
from collections.abc import Callable, Sequence
from typing import Any

from rich.cells import cell_len
from rich.text import Text

from thinkin.core.present.blocks import Panel, Table
from thinkin.core.present.captions import probe_labels
from thinkin.core.present.colours import language_colours
from thinkin.core.results.privacy import shareable
from thinkin.core.results.run import Run
from thinkin.core.support.text import printable
from thinkin.tui.draw.labels import BAR_COLOUR, bar, fit_text

_FIGURE = re.compile(r"[-+<>\[]*\d|–|$")
_BAR = 20


def table_lines(table: Table, width: int, *, brief: bool = False) -> list[Text]:
    """A first column that does not fit is cut or, where all are essential, has its own line."""
    firsts = [printable(row[0]) for row in (table.columns, *table.rows) if row]
    rests = _other_columns(table, width, brief)
    widest = max(map(cell_len, firsts), default=0)
    room = width - max(map(cell_len, rests), default=0)
    colours = language_colours(table.labels)

    lines = [Text(printable(table.title), "bold")] if table.title else []
    numbers = range(-1 if table.columns else 0, len(table.rows))
    for number, first, rest in zip(numbers, firsts, rests, strict=True):
        line = Text(style="dim" if number < 0 else "")
        if widest <= room or table.essential:
            colour = colours[table.labels[number]] if table.labels and number >= 0 else None
            line.append(fit_text(first, max(min(widest, room), 2)), colour)
        elif first:
            lines.append(Text(first, line.style))
        line.append(rest)
        if table.bars and number >= 0:
            length = max(min(_BAR, width - line.cell_len - 1), 0)
            line.append(" " + bar(table.bars[number], length), BAR_COLOUR)
        lines.append(line)
    return lines


def _other_columns(table: Table, width: int, brief: bool) -> list[str]:
    """Each row after its first cell, with as many columns as must or can be shown."""
    rows = [[printable(cell) for cell in row] for row in (table.columns, *table.rows) if row]
    first, *others = list(zip(*rows, strict=True)) or [()]
    lines, left = [""] * len(rows), width - max(map(cell_len, first), default=0)
    for number, cells in enumerate(others, start=1):
        is_extra = table.essential is not None and number >= table.essential
        gap, size = "  " if is_extra or not table.essential else " ", max(map(cell_len, cells))
        left -= len(gap) + size
        if is_extra and (brief or left < 0):
            break
        are_figures = all(_FIGURE.match(row[number]) for row in table.rows)
        for row, cell in enumerate(cells):
            padded = " " * (size - cell_len(cell)) + cell if are_figures else fit_text(cell, size)
            lines[row] += gap + padded
    return lines


def summary_lines(panel: Panel, width: int, *, brief: bool = False) -> list[Text]:
    """A sentence may be longer than `width`."""
    lines = table_lines(panel.table, width, brief=brief) if panel.table else []
    lines += [Text(printable(panel.conclusion))] if panel.conclusion else []
    return lines + [Text(printable(f"! {remark}"), "bold") for remark in panel.remarks]


def copied_summaries(runs: Sequence[Run], panel_of: Callable[[Any], Panel | None]) -> str:
    """Each run's figures as plain text, with no local path."""
    lines = []
    for run in shareable(runs):
        lines.append(printable(" · ".join((run.model, *probe_labels(run)))))
        if panel := panel_of(run):
            lines += printable(panel.subtitle), *(line.plain for line in summary_lines(panel, 100))
        lines.append("")
    return "\n".join(lines)
