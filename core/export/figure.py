"""Renders a page as a figure."""

from collections.abc import Sequence
from functools import partial

from matplotlib.patches import Rectangle

from thinkin.core.export.canvas import GREY, Canvas, render_canvas
from thinkin.core.export.charts import MAX_COLUMNS, PANEL_WIDTH, draw_panels
from thinkin.core.export.fonts import drawable, inches
from thinkin.core.export.heatmap import draw_heatmap, heatmap_width
from thinkin.core.present.blocks import Heatmap, Page, PanelGrid, Paragraph, Table, attributed
from thinkin.core.present.colours import RAMP

_MAX_NOTES = 8
_STYLES = {
    "heading": (10, "black"),
    "body": (9, "black"),
    "verbatim": (9, "black"),
    "note": (7, GREY),
}
_TABLE_SIZE, _TABLE_LINE, _TABLE_GAP, _BAR = 8, 0.18, 0.2, 1.2


def render_figure(page: Page, suffix: str) -> bytes:
    return render_canvas(_width(page), partial(draw_page, page), suffix)


def _width(page: Page) -> float:
    """Panels follow the width of any heatmap, and otherwise set it."""
    if heatmaps := [block for block in page.figure if isinstance(block, Heatmap)]:
        return max(2 * PANEL_WIDTH, *map(heatmap_width, heatmaps))
    rows = (row for block in page.figure if isinstance(block, PanelGrid) for row in block.rows)
    tables = (sum(_column_widths(b)) + _BAR for b in page.figure if isinstance(b, Table))
    return max([PANEL_WIDTH * min(max([1.5, *map(len, rows)]), MAX_COLUMNS), *tables])


def draw_page(page: Page, canvas: Canvas) -> None:
    remarks: list[str] = []
    for block in page.figure:
        match block:
            case Paragraph(text, role):
                canvas.write(text, *_STYLES[role])
                canvas.top += 0 if role == "note" else 0.05
            case Heatmap():
                draw_heatmap(canvas, block)
            case Table():
                _draw_table(canvas, block)
            case PanelGrid():
                draw_panels(canvas, block)
                remarks += attributed([(panel.about, panel.remarks) for panel in block.panels])
    notes = list(page.notes)
    if len(notes) > _MAX_NOTES:
        notes[_MAX_NOTES:] = [f"The HTML page has {len(notes) - _MAX_NOTES:,} more notes."]
    for line in dict.fromkeys((*remarks, *notes, *page.footnotes)):
        canvas.write(line, 6)


def _column_widths(table: Table) -> list[float]:
    columns = zip(*filter(None, (table.columns, *table.rows)), strict=True)
    return [_TABLE_GAP + max(inches(drawable(c), _TABLE_SIZE) for c in cells) for cells in columns]


def _draw_table(canvas: Canvas, table: Table) -> None:
    canvas.write(table.title, _TABLE_SIZE, "black")
    widths = _column_widths(table)

    def write(cells: Sequence[str], colour: str) -> None:
        canvas.top += _TABLE_LINE
        for column, cell in enumerate(cells):
            canvas.label(cell, sum(widths[:column]), 0, widths[column], _TABLE_SIZE, colour)

    write(table.columns, GREY)
    for number, row in enumerate(table.rows):
        write(row, "black")
        for length, colour in (
            ((1.0, "#e8e8e8"), (table.bars[number], RAMP[1])) if table.bars else ()
        ):
            corner = sum(widths), -canvas.top
            canvas.figure.add_artist(Rectangle(corner, _BAR * length, 0.1, color=colour, lw=0))
    canvas.top += _TABLE_LINE
