"""Draws panels of curves by layer."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import cycle
from typing import Any, TypeVar

from matplotlib.axes import Axes
from matplotlib.lines import Line2D
from matplotlib.ticker import MaxNLocator

from thinkin.core.export.canvas import GREY, Canvas
from thinkin.core.export.fonts import shorten
from thinkin.core.present.colours import language_colours
from thinkin.core.results.run import Array
from thinkin.core.results.study import Curve
from thinkin.data.languages import language_code

PANEL_WIDTH = 3.2
MAX_COLUMNS = 4
LEFT = 0.55
"""Room in each panel for the labels of its y axis."""

GAP = 0.12
_HEIGHT, _ENTROPY_HEIGHT = 1.7, 0.5
# Plain dots are kept for the controls.
_DASHES = {"ja": "-", "en": (0, (5, 1.5)), "fr": (0, (5, 1.2, 1.2, 1.2)), "zh": (0, (2.5, 1.2))}
_SPARE_DASHES = ("-", (0, (8, 2)), (0, (3, 1, 1, 1, 1, 1)), (0, (3, 3)), (0, (8, 1.5, 2.5, 1.5)))
_DOTS: dict[str, Any] = {"linestyle": ":", "linewidth": 1.1}

_Thing = TypeVar("_Thing")
Pens = dict[str, dict[str, Any]]


@dataclass(frozen=True)
class Panel:
    title: str
    subtitle: str
    quantity: str
    """Panels of one quantity share their y axis."""
    layers: Array
    curves: Mapping[str, Curve]
    names: Mapping[str, str]
    """What the legend calls each curve."""
    controls: Mapping[str, Curve] = field(default_factory=dict)
    entropy: Curve | None = None
    row: str = ""
    """Of several models, the panels of one quantity and row stand side by side."""


def in_rows(things: Sequence[_Thing], columns: int = MAX_COLUMNS) -> list[Sequence[_Thing]]:
    return [things[start : start + columns] for start in range(0, len(things), columns)]


def pens_for(labels: Iterable[str]) -> Pens:
    """A colour and a line style for each label, so that a grey print still tells them apart."""
    colours = language_colours(labels)
    spare = cycle(_SPARE_DASHES[1:] if "ja" in colours else _SPARE_DASHES)

    def dashes(label: str) -> Any:
        if (code := language_code(label)) is None:
            return next(spare)
        return _DASHES.get(code) or _SPARE_DASHES[1 + sum(code.encode()) % 4]

    return {
        label: {"color": colour, "linestyle": dashes(label), "linewidth": 1.5}
        for label, colour in colours.items()
    }


def ceiling(curves: Iterable[Curve]) -> float:
    return 1.05 * max([0.01, *(float(curve.high.max()) for curve in curves)])


def legend_height(entries: int) -> float:
    return 0.165 * -(-entries // 2)


def draw_heading(
    canvas: Canvas,
    left: float,
    width: float,
    titles: tuple[str, str],
    key: Sequence[tuple[str, Any]],
) -> None:
    """A panel's title, subtitle and legend. `key` pairs each name with its pen."""
    canvas.label(titles[0], left, 0.14, width, 9)
    canvas.label(titles[1], left, 0.29, width, 7, GREY)
    if key:
        canvas.figure.legend(
            [Line2D([], [], **pen) for _, pen in key],
            [shorten(name, 7.5, width / 2 - 0.35) for name, _ in key],
            loc="upper left",
            bbox_to_anchor=(left, -canvas.top - 0.36),
            ncols=2,
            borderpad=0,
            borderaxespad=0,
            labelspacing=0.3,
            columnspacing=1,
            handlelength=2.4,
            handletextpad=0.5,
        )


def plot_area(canvas: Canvas, left: float, below: float, width: float, height: float) -> Axes:
    axes = canvas.axes(left, below, width, height)
    axes.grid(axis="y", color="#e8e8e8", linewidth=0.5)
    axes.set_axisbelow(True)
    axes.yaxis.set_major_locator(MaxNLocator(2 + int(2 * height), steps=[1, 2, 5, 10]))
    return axes


def draw_panels(canvas: Canvas, rows: Sequence[Sequence[Panel]]) -> None:
    panels = [panel for row in rows for panel in row]
    pens = pens_for(label for panel in panels for label in (*panel.curves, *panel.controls))
    tops = {
        quantity: ceiling(
            curve
            for panel in panels
            if panel.quantity == quantity
            for curve in (*panel.curves.values(), *panel.controls.values())
        )
        for quantity in {panel.quantity for panel in panels}
    }
    most_bits = ceiling(panel.entropy for panel in panels if panel.entropy)
    pitch = min(canvas.width / max(map(len, rows), default=1), 1.5 * PANEL_WIDTH)
    width = pitch - LEFT - GAP
    for row in rows:
        below = 0.42 + legend_height(max(len(p.curves) + bool(p.controls) for p in row))
        for column, panel in enumerate(row):
            left = column * pitch + LEFT
            key = [(panel.names[label], pens[label]) for label in panel.curves]
            key += [("control", {"color": GREY} | _DOTS)] if panel.controls else []
            draw_heading(canvas, left, width + GAP, (panel.title, panel.subtitle), key)
            axes = plot_area(canvas, left, below, width, _HEIGHT)
            _scale(axes, panel.layers, panel.quantity, tops[panel.quantity])
            for label, curve in panel.curves.items():
                _plot(axes, panel.layers, curve, pens[label])
            for label, curve in panel.controls.items():
                axes.plot(panel.layers, curve.mean, clip_on=False, **pens[label] | _DOTS)
            if panel.entropy:
                axes.tick_params(labelbottom=False)
                axes = plot_area(canvas, left, below + _HEIGHT + 0.12, width, _ENTROPY_HEIGHT)
                _scale(axes, panel.layers, "entropy\n(bits)", most_bits)
                _plot(axes, panel.layers, panel.entropy, {"color": GREY, "linewidth": 1.1})
            axes.set_xlabel("layer")
        entropy = _ENTROPY_HEIGHT + 0.12 if any(panel.entropy for panel in row) else 0
        canvas.top += below + _HEIGHT + entropy + 0.5


def _scale(axes: Axes, layers: Array, quantity: str, top: float) -> None:
    axes.set_xlim(min(layers[0], layers[-1] - 1), layers[-1])
    axes.set_ylim(0, top)
    axes.set_ylabel(quantity)
    axes.xaxis.set_major_locator(MaxNLocator(8, integer=True, steps=[1, 2, 5, 10]))


def _plot(axes: Axes, layers: Array, curve: Curve, pen: Mapping[str, Any]) -> None:
    if (curve.high > curve.low).any():
        axes.fill_between(layers, curve.low, curve.high, color=pen["color"], alpha=0.22, lw=0)
    marker = "o" if len(layers) == 1 else ""
    axes.plot(layers, curve.mean, clip_on=False, zorder=3, marker=marker, **pen)
