"""A line chart in braille, with bands as cell backgrounds."""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import groupby
from operator import itemgetter

import numpy as np
from rich.cells import cell_len
from rich.console import Console, ConsoleOptions, RenderResult
from rich.style import Style
from rich.text import Text

from thinkin.core.present.colours import language_colours
from thinkin.core.results.run import Array
from thinkin.core.results.study import Curve
from thinkin.core.support.text import printable
from thinkin.tui.draw.colours import Ink

_DOTS = ((0x01, 0x02, 0x04, 0x40), (0x08, 0x10, 0x20, 0x80))
_GUTTER = 6
_DIM = Style(dim=True)


@dataclass(frozen=True)
class Series:
    label: str
    colour: str
    y: Array
    low: Array | None = None
    high: Array | None = None
    dotted: bool = False


def series_of(curves: Mapping[str, Array | Curve], *, dotted: bool = False) -> list[Series]:
    """One series a language, in its colour. Dotted ones, the controls, have no band."""
    colours = language_colours(curves)
    return [
        Series(label, colours[label], curve, dotted=dotted)
        if not isinstance(curve, Curve)
        else Series(label, colours[label], curve.mean, dotted=True)
        if dotted
        else Series(label, colours[label], curve.mean, curve.low, curve.high)
        for label, curve in curves.items()
    ]


def ceiling_for(series: Iterable[Series]) -> float:
    """A round top for the y axis, to be shared by charts that stand side by side."""
    edges = (edge for s in series for edge in (s.y, s.low, s.high) if edge is not None)
    highest = max((float(np.abs(edge).max()) for edge in edges), default=1)
    power = 10.0 ** math.floor(math.log10(max(highest, 0.01)))
    return next(step * power for step in (1, 2, 4, 6, 8, 10) if step * power >= highest * 0.999)


@dataclass(frozen=True)
class Chart:
    """A Rich renderable. Each curve carries its label, so none depends on its colour."""

    layers: Array
    series: Sequence[Series]
    height: int
    """In lines, the axis included."""
    ink: Ink
    ceiling: float | None = None
    last_layer: float | None = None
    """The end of the x axis, where it is shared with a deeper model."""
    cursor: float | None = None
    """A layer to mark."""

    def __rich_console__(self, console: Console, options: ConsoleOptions) -> RenderResult:
        yield from self.lines(options.max_width)

    def lines(self, width: int) -> list[Text]:
        columns, rows = max(width - _GUTTER, 2), max(self.height - 1, 1)
        ceiling = self.ceiling or ceiling_for(self.series)
        signed = any((s.y if s.low is None else s.low).min() < 0 for s in self.series)
        floor = -ceiling if signed else 0.0
        span = float(self.last_layer or self.layers[-1]) or 1.0
        at = np.linspace(0, span, columns * 2)
        at = at[at <= self.layers[-1] + 1e-9]

        def dot_rows(values: Array) -> list[int]:
            heights = np.interp(at, self.layers, values)
            # A peak between two dots would be drawn too low.
            heights[np.abs(at - self.layers[values.argmax()]).argmin()] = values.max()
            from_top: Array = np.rint(
                ((ceiling - heights) / (ceiling - floor)).clip(0, 1) * (rows * 4 - 1)
            )
            return list(from_top.astype(int).tolist())

        dots = [[0] * columns for _ in range(rows)]
        colours: dict[tuple[int, int], str] = {}
        tints: dict[tuple[int, int], str | None] = {}
        for series in sorted(self.series, key=lambda series: not series.dotted):
            if series.low is not None and series.high is not None:
                edges = zip(dot_rows(series.high), dot_rows(series.low), strict=True)
                for x, (top, bottom) in enumerate(edges):
                    for row in range(top // 4, bottom // 4 + 1) if bottom - top > 1 else ():
                        tints[row, x // 2] = self.ink.tint(series.colour)
            ys = dot_rows(series.y)
            for x, y in enumerate(ys):
                if series.dotted and x % 4:
                    continue
                # Each dot reaches halfway to its neighbours, which joins up a steep line.
                reach = [y] if series.dotted else [(y + n) // 2 for n in ys[max(x - 1, 0) : x + 2]]
                for dot in range(min(reach), max(reach) + 1):
                    dots[dot // 4][x // 2] |= _DOTS[x % 2][dot % 4]
                    colours[dot // 4, x // 2] = series.colour

        cells = [[chr(0x2800 + bits) if bits else " " for bits in row] for row in dots]
        marked = None if self.cursor is None else round(self.cursor / span * (columns * 2 - 1)) // 2
        for line in cells if marked is not None and marked < columns else ():
            line[marked or 0] = line[marked or 0].replace(" ", "┊")
        written: set[tuple[int, int]] = set()
        for series in (series for series in self.series if not series.dotted):
            ys = dot_rows(series.y)
            peak = int(np.abs(at - self.layers[series.y.argmax()]).argmin())
            label = printable(series.label)[:8]
            for row, column in _label_place(cells, written, ys[peak] // 4, peak // 2, label):
                colours[row, column] = series.colour

        lines = []
        for row, line in enumerate(cells):
            tick = f"{ceiling:g}" if row == 0 else f"{floor:g}" if row == rows - 1 else ""
            if rows >= 5 and rows % 2 and row == rows // 2:
                tick = f"{(ceiling + floor) / 2:g}"
            text = Text(no_wrap=True, overflow="crop")
            text.append(f"{tick:>{_GUTTER - 1}}{'┤' if tick else '│'}", _DIM)
            looks = ((colours.get((row, c)), tints.get((row, c))) for c in range(columns))
            for (colour, tint), run in groupby(zip(looks, line, strict=True), itemgetter(0)):
                style = Style(color=colour, bgcolor=tint) if colour or tint else None
                text.append("".join(cell for _, cell in run), style)
            lines.append(text)
        return [*lines, _axis(span, columns)]


def _label_place(
    cells: list[list[str]], written: set[tuple[int, int]], row: int, column: int, label: str
) -> list[tuple[int, int]]:
    """Write the label on free cells beside a curve's peak, and return those cells."""
    width = cell_len(label)
    beside = [(row, column - width - gap) for gap in range(3)] + [(row, column + 2)]
    above = [(row - 1, column - width + 1 + shift) for shift in (0, 1, -3, 3, -6, 6, -9, 9)]
    for top, left in beside + above:
        wanted = [(top, left + offset) for offset in range(width)]
        inside = top >= 0 and 0 <= left <= len(cells[0]) - width
        if inside and all(cells[r][c] in " ┊" and (r, c) not in written for r, c in wanted):
            cells[top][left : left + width] = [label, *[""] * (width - 1)][:width]
            written.update([*wanted, (top, left - 1), (top, left + width)])
            return wanted
    return []


def _axis(span: float, columns: int) -> Text:
    step = next((s for s in (1, 2, 4, 5, 10, 20, 50) if s / span * columns >= 5), span)
    last = f"{span:g}"
    line = [" "] * (columns - len(last)) + list(last)
    for layer in np.arange(0, span, step):
        left, label = int(layer / span * (columns - 0.5)), f"{layer:g}"
        if left + len(label) < columns - len(last):
            line[left : left + len(label)] = label
    return Text("layer " + "".join(line), _DIM, no_wrap=True, overflow="crop")
