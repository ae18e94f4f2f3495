"""Draws panels of charts."""

from collections.abc import Iterable, Sequence
from itertools import cycle
from typing import Any

from matplotlib.axes import Axes
from matplotlib.lines import Line2D
from matplotlib.ticker import MaxNLocator

from thinkin.core.export.canvas import GREY, Canvas
from thinkin.core.export.fonts import drawable, shorten
from thinkin.core.present.blocks import Chart, Panel, PanelGrid, y_ranges
from thinkin.core.present.colours import language_colours
from thinkin.data.languages import language_code

PANEL_WIDTH = 3.2
MAX_COLUMNS = 4
_LEFT = 0.55
"""Room in each panel for the labels of its y axis."""
_GAP = 0.12
_HEIGHT, _MINOR_HEIGHT = 1.7, 0.5
_MAX_TICKS = 12

# Plain dots are kept for the controls.
_DASHES = {"ja": "-", "en": (0, (5, 1.5)), "fr": (0, (5, 1.2, 1.2, 1.2)), "zh": (0, (2.5, 1.2))}

_SPARE_DASHES = ("-", (0, (8, 2)), (0, (3, 1, 1, 1, 1, 1)), (0, (3, 3)), (0, (8, 1.5, 2.5, 1.5)))

_DOTS: dict[str, Any] = {"linestyle": ":", "linewidth": 1.1}

Pens = dict[str, dict[str, Any]]


def _pens(labels: Iterable[str]) -> Pens:
    """A colour and a line style for each label, so that a grey print still tells them apart."""
    colours = language_colours(labels)
    spare = cycle(_SPARE_DASHES[1:] if "ja" in colours else _SPARE_DASHES)

    def dashes(label: str) -> Any:
        if (code := language_code(label)) is None:
            return next(spare) if label else "-"
        return _DASHES.get(code) or _SPARE_DASHES[1 + sum(code.encode()) % 4]

    return {
        label: {"color": colour, "linestyle": dashes(label), "linewidth": 1.5}
        for label, colour in colours.items()
    }


def draw_panels(canvas: Canvas, grid: PanelGrid) -> None:
    columns = max(min(int(canvas.width / PANEL_WIDTH + 0.01), MAX_COLUMNS), 1)
    rows = [row[at : at + columns] for row in grid.rows for at in range(0, len(row), columns)]
    charts = [chart for panel in grid.panels for chart in panel.charts]
    pens = _pens(label for chart in charts for label in (*chart.curves, *chart.controls))
    ranges = y_ranges(charts)
    pitch = min(canvas.width / max(map(len, rows), default=1), 1.5 * PANEL_WIDTH)
    for row in rows:
        legends = [_legend(panel, pens) for panel in row]
        below = 0.42 + 0.165 * -(-max(map(len, legends)) // 2)
        bottom = below
        for column, (panel, legend) in enumerate(zip(row, legends, strict=True)):
            left, width, top = column * pitch + _LEFT, pitch - _LEFT - _GAP, below
            _draw_heading(canvas, left, width + _GAP, panel, legend)
            for chart in panel.charts:
                height = _MINOR_HEIGHT if chart.minor else _HEIGHT
                axes = canvas.axes(left, top, width, height)
                _draw_chart(axes, chart, pens, ranges[chart.quantity])
                _label_x_axis(axes, chart, shown=chart is panel.charts[-1])
                top += height + _GAP
                bottom = max(bottom, top + (0.8 if chart.ticks else 0.38))
        canvas.top += bottom


def _legend(panel: Panel, pens: Pens) -> list[tuple[str, dict[str, Any]]]:
    entries = [(name, pens[label]) for chart in panel.charts for label, name in chart.names.items()]
    if any(chart.controls for chart in panel.charts):
        entries.append(("control", {"color": GREY} | _DOTS))
    return entries


def _draw_heading(
    canvas: Canvas, left: float, width: float, panel: Panel, legend: Sequence[tuple[str, Any]]
) -> None:
    canvas.label(panel.title, left, 0.14, width, 9)
    canvas.label(panel.subtitle, left, 0.29, width, 7, GREY)
    if legend:
        canvas.figure.legend(
            [Line2D([], [], **pen) for _, pen in legend],
            [shorten(name, 7.5, width / 2 - 0.35) for name, _ in legend],
            loc="upper left",
            bbox_to_anchor=(left, -canvas.top - 0.36),
            ncols=2,
            labelspacing=0.3,
            handlelength=2.4,
            handletextpad=0.5,
        )


def _draw_chart(axes: Axes, chart: Chart, pens: Pens, y_range: tuple[float, float]) -> None:
    axes.grid(axis="y", color="#e8e8e8", linewidth=0.5)
    axes.set_axisbelow(True)
    axes.yaxis.set_major_locator(MaxNLocator(3 if chart.minor else 5, steps=[1, 2, 5, 10]))
    axes.set_ylim(1.05 * y_range[0], 1.05 * y_range[1])
    axes.set_ylabel(drawable(chart.quantity).replace(" ", "\n" if chart.minor else " "))
    points: dict[str, Any] = (
        {"marker": "o", "markersize": 3} if chart.ticks or len(chart.layers) == 1 else {}
    )
    for label, curve in chart.curves.items():
        band, colour = (chart.layers, curve.low, curve.high), pens[label]["color"]
        if chart.ticks:
            axes.vlines(*band, colour, lw=2.5, alpha=0.35)
        elif (curve.high > curve.low).any():
            axes.fill_between(*band, color=colour, alpha=0.22, lw=0)
        axes.plot(chart.layers, curve.mean, clip_on=False, zorder=3, **pens[label] | points)
    for label, curve in chart.controls.items():
        axes.plot(chart.layers, curve.mean, clip_on=False, **pens[label] | _DOTS)


def _label_x_axis(axes: Axes, chart: Chart, *, shown: bool) -> None:
    if count := len(chart.ticks):
        ticks = range(count - 1, -1, -1 - (count - 1) // _MAX_TICKS)
        # Such names tend to differ at the end, so it is the start that is cut.
        names = [shorten(chart.ticks[tick], 7, 1, keep_end=True) for tick in ticks]
        axes.set_xticks(ticks, names, rotation=40, ha="right", rotation_mode="anchor")
        axes.set_xlim(-0.3, count - 0.7)
    else:
        axes.set_xlim(min(chart.layers[0], chart.layers[-1] - 1), chart.layers[-1])
        axes.xaxis.set_major_locator(MaxNLocator(8, integer=True, steps=[1, 2, 5, 10]))
        axes.set_xlabel("layer" if shown else "")
    axes.tick_params(labelbottom=shown)
