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
    """Where it is too wide, the last columns go. Then the first is cut, or has a line to itself."""
    rows = [[printable(cell) for cell in row] for row in (table.columns, *table.rows) if row]
    widths = [max(map(cell_len, column)) for column in zip(*rows, strict=True)]
    widths = widths[: table.essential if brief else None]
    gap = 1 if table.essential else 2
    while table.essential and len(widths) > table.essential and sum(widths) + len(widths) > width:
        widths.pop()
    room = width - sum(widths[1:]) - gap * len(widths[1:])
    apart = bool(widths) and not table.essential and widths[0] > room
    body = rows[1:] if table.columns else rows
    to_the_right = [all(_FIGURE.match(row[at]) for row in body) for at in range(len(widths))]
    colours = language_colours(table.labels)

    lines = [Text(printable(table.title), "bold")] if table.title else []
    for number, (first, *rest) in enumerate(rows, start=-1 if table.columns else 0):
        line = Text(style="dim" if number < 0 else "")
        colour = colours[table.labels[number]] if table.labels and number >= 0 else None
        if not apart:
            line.append(fit_text(first, max(min(widths[0], room), 2)), colour)
        elif first:
            lines.append(Text(first, line.style))
        for cell, size, right in zip(rest, widths[1:], to_the_right[1:], strict=False):
            line.append(
                " " * gap
                + (" " * (size - cell_len(cell)) + cell if right else fit_text(cell, size))
            )
        if table.bars and number >= 0:
            line.append(
                " " + bar(table.bars[number], max(min(_BAR, room - widths[0] - 1), 0)), BAR_COLOUR
            )
        lines.append(line)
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
