"""Renders a chart in braille, with bands as cell backgrounds."""

import math
from collections.abc import Iterable
from itertools import groupby

import numpy as np
from rich.cells import cell_len
from rich.style import Style
from rich.text import Text

from thinkin.core.present.blocks import Chart, y_ranges
from thinkin.core.present.colours import language_colours
from thinkin.core.results.run import Array
from thinkin.core.results.study import Curve
from thinkin.core.support.text import printable
from thinkin.tui.draw.colours import Ink

_DOTS = ((0x01, 0x02, 0x04, 0x40), (0x08, 0x10, 0x20, 0x80))
_GUTTER = 6
_DIM = Style(dim=True)


def chart_lines(
    chart: Chart,
    width: int,
    height: int,
    ink: Ink,
    *,
    beside: Iterable[Chart] = (),
    last_layer: float | None = None,
    cursor: float | None = None,
) -> list[Text]:
    """Each curve carries its label, so none depends on its colour.

    It shares its y axis with the charts `beside` it, and `last_layer` extends its x axis.
    """
    lowest, highest = y_ranges([chart, *beside])[chart.quantity]
    ceiling = _rounded_up(max(highest, -lowest))
    floor, span = -ceiling if lowest < 0 else 0.0, float(last_layer or chart.layers[-1]) or 1.0
    plot = _Plot(chart.layers, span, (floor, ceiling), max(width - _GUTTER, 2), max(height - 1, 1))
    colours = language_colours([*chart.curves, *chart.controls])
    for label, curve in chart.controls.items():
        plot.draw_dotted(curve.mean, colours[label])
    for label, curve in chart.curves.items():
        plot.draw_band(curve, ink.tint(colours[label]))
        plot.draw_line(curve.mean, colours[label])
    if cursor is not None:
        plot.mark(cursor)
    for label, curve in chart.curves.items():
        plot.write_at_peak(curve.mean, printable(label)[:8], colours[label])
    return plot.lines()


def _rounded_up(value: float) -> float:
    power = 10.0 ** math.floor(math.log10(value))
    return next(step * power for step in (1, 2, 4, 6, 8, 10) if step * power >= value * 0.999)


class _Plot:
    """Cells of two by four dots. They are keyed by (row, column)."""

    def __init__(
        self, layers: Array, span: float, y_range: tuple[float, float], columns: int, rows: int
    ) -> None:
        self._layers, self._span, self._y_range = layers, span, y_range
        self._columns, self._rows = columns, rows
        every = np.linspace(0, span, columns * 2)
        self._dot_layers = every[every <= layers[-1] + 1e-9]
        self._dots: dict[tuple[int, int], int] = {}
        self._colours: dict[tuple[int, int], str] = {}
        self._tints: dict[tuple[int, int], str | None] = {}
        self._writing: dict[tuple[int, int], str] = {}
        self._near_writing: set[tuple[int, int]] = set()
        self._marked: int | None = None

    def _peak(self, values: Array) -> int:
        return int(np.abs(self._dot_layers - self._layers[values.argmax()]).argmin())

    def _from_top(self, values: Array) -> list[int]:
        """For each column of dots, the row of dots that the values pass through."""
        heights, (floor, ceiling) = np.interp(self._dot_layers, self._layers, values), self._y_range
        heights[self._peak(values)] = values.max()  # between two dots it would be drawn too low
        depths = ((ceiling - heights) / (ceiling - floor)).clip(0, 1) * (self._rows * 4 - 1)
        return list(np.rint(depths).astype(int).tolist())

    def _dot(self, x: int, y: int, colour: str) -> None:
        cell = y // 4, x // 2
        self._dots[cell] = self._dots.get(cell, 0) | _DOTS[x % 2][y % 4]
        self._colours[cell] = colour

    def draw_dotted(self, values: Array, colour: str) -> None:
        for x, y in list(enumerate(self._from_top(values)))[::4]:
            self._dot(x, y, colour)

    def draw_line(self, values: Array, colour: str) -> None:
        ys = self._from_top(values)
        for x, y in enumerate(ys):
            # Each dot reaches halfway to its neighbours, which joins up a steep line.
            reach = [(y + neighbour) // 2 for neighbour in ys[max(x - 1, 0) : x + 2]]
            for between in range(min(reach), max(reach) + 1):
                self._dot(x, between, colour)

    def draw_band(self, curve: Curve, tint: str | None) -> None:
        edges = zip(self._from_top(curve.high), self._from_top(curve.low), strict=True)
        for x, (top, bottom) in enumerate(edges if curve.low is not curve.high else ()):
            if bottom - top > 1:
                self._tints |= {(row, x // 2): tint for row in range(top // 4, bottom // 4 + 1)}

    def mark(self, layer: float) -> None:
        self._marked = round(layer / self._span * (self._columns * 2 - 1)) // 2

    def write_at_peak(self, values: Array, label: str, colour: str) -> None:
        """On the first free cells beside or above it, if there are any."""
        peak, width = self._peak(values), cell_len(label)
        row, column = self._from_top(values)[peak] // 4, peak // 2
        beside = [(row, column - width - gap) for gap in range(3)] + [(row, column + 2)]
        above = [(row - 1, column - width + 1 + shift) for shift in (0, 1, -3, 3, -6, 6, -9, 9)]
        for top, left in beside + above:
            cells = [(top, left + offset) for offset in range(width)]
            inside = top >= 0 and 0 <= left <= self._columns - width
            if (
                inside
                and self._near_writing.isdisjoint(cells)
                and self._dots.keys().isdisjoint(cells)
            ):
                self._writing |= {cell: "" if cell[1] > left else label for cell in cells}
                self._colours |= dict.fromkeys(cells, colour)
                self._near_writing |= {*cells, (top, left - 1), (top, left + width)}
                return

    def _character(self, cell: tuple[int, int]) -> str:
        if cell in self._dots:
            return chr(0x2800 + self._dots[cell])
        return self._writing.get(cell, "┊" if cell[1] == self._marked else " ")

    def lines(self) -> list[Text]:
        (floor, ceiling), rows = self._y_range, self._rows
        ticks = {rows - 1: f"{floor:g}", 0: f"{ceiling:g}"}
        if rows >= 5 and rows % 2:
            ticks[rows // 2] = f"{(ceiling + floor) / 2:g}"
        lines = []
        for row in range(rows):
            text = Text(no_wrap=True, overflow="crop")
            text.append(f"{ticks.get(row, ''):>{_GUTTER - 1}}{'┤' if row in ticks else '│'}", _DIM)
            cells = ((row, column) for column in range(self._columns))
            for (colour, tint), run in groupby(cells, self._look):
                style = Style(color=colour, bgcolor=tint) if colour or tint else None
                text.append("".join(map(self._character, run)), style)
            lines.append(text)
        return [*lines, _axis(self._span, self._columns)]

    def _look(self, cell: tuple[int, int]) -> tuple[str | None, str | None]:
        return self._colours.get(cell), self._tints.get(cell)


def _axis(span: float, columns: int) -> Text:
    step = next((s for s in (1, 2, 4, 5, 10, 20, 50) if s / span * columns >= 5), span)
    last = f"{span:g}"
    line = [" "] * (columns - len(last)) + list(last)
    for layer in np.arange(0, span, step):
        left, label = int(layer / span * (columns - 0.5)), f"{layer:g}"
        if left + len(label) < columns - len(last):
            line[left : left + len(label)] = label
    return Text("layer " + "".join(line), _DIM, no_wrap=True, overflow="crop")
