"""Draws a heatmap: its cells' text on their colours."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.patches import Patch

from thinkin.core.export.canvas import GREY, Canvas
from thinkin.core.export.fonts import drawable, inches, shorten
from thinkin.core.present.blocks import Heatmap
from thinkin.core.present.colours import RAMP, channels, is_dark, language_colours, smooth
from thinkin.core.present.shading import Shading
from thinkin.core.present.window import span
from thinkin.core.results.run import Array
from thinkin.core.support.text import layer_label, token_label
from thinkin.data.languages import english_name

MAX_TEXT_POSITIONS = 32
CLOSE_UP_POSITIONS = 14
MAX_COLOUR_POSITIONS = 2048

_CELL_WIDTH, _CELL_HEIGHT = 0.62, 0.17
_OVERVIEW_HEIGHT = 1.8
_LEFT = 0.45
_SIZES = (7, 6, 5)
_RAMP, _FADES = smooth(RAMP, 97), 20
_NO_VALUE = "#f7f7f7"


def _with_text(positions: range) -> range:
    return positions if len(positions) <= MAX_TEXT_POSITIONS else positions[-CLOSE_UP_POSITIONS:]


def heatmap_width(heatmap: Heatmap) -> float:
    return _LEFT + _CELL_WIDTH * len(_with_text(heatmap.positions))


def cell_colours(shading: Shading) -> tuple[list[str], Array]:
    """The colours for paper and web pages, and each cell's index among them."""
    palette = shading.palette(_RAMP, "#ffffff", _FADES)
    return [*palette, _NO_VALUE], shading.codes(len(palette))


def draw_heatmap(canvas: Canvas, heatmap: Heatmap) -> None:
    """A long prompt is drawn in colour only, above a close-up of its end."""
    palette, codes = cell_colours(heatmap.shading)
    codes, close_up = codes[heatmap.rows], _with_text(heatmap.positions)
    colours = np.array(list(map(channels, palette)))[codes]
    if close_up != heatmap.positions:
        overview = heatmap.positions[-MAX_COLOUR_POSITIONS:]
        canvas.write(
            f"Too long for text in every cell: {span(overview)} in colour only, then "
            f"{span(close_up)} with their tokens. The CSV has every cell."
        )
        _draw_overview(canvas, colours, heatmap.layers[heatmap.rows], overview)
    dark = np.array(list(map(is_dark, palette)))[codes]
    _draw_cells(canvas, heatmap, colours[:, close_up], dark[:, close_up], close_up)
    draw_key(canvas, heatmap.shading)


def _label_layers(axes: Axes, layers: Array, every: int) -> None:
    rows = range(len(layers) - 1, -1, -every)
    axes.set_yticks(rows, [layer_label(layers[row]) for row in rows])
    axes.set_ylabel("layer")
    axes.spines[:].set_visible(False)


def _draw_overview(canvas: Canvas, colours: Array, layers: Array, positions: range) -> None:
    axes = canvas.axes(_LEFT, 0.06, canvas.width - _LEFT, _OVERVIEW_HEIGHT)
    extent = (positions.start - 0.5, positions.stop - 0.5, -0.5, len(layers) - 0.5)
    shown = colours[:, positions.start : positions.stop]
    axes.imshow(shown, origin="lower", extent=extent, aspect="auto", interpolation="nearest")
    axes.set_xlabel("position")
    _label_layers(axes, layers, 1 + len(layers) // 8)
    canvas.top += _OVERVIEW_HEIGHT + 0.5


def _fit(token: str, width: float) -> tuple[str, float]:
    """A token's label and size: smaller before it is cut."""
    label = drawable(token_label(token))
    if inches(label, _SIZES[0]) > width:
        label = label.replace("⟩⟨", " ")
    size = next((size for size in _SIZES if inches(label, size) <= width), _SIZES[-1])
    return shorten(label, size, width), size


def _draw_cells(
    canvas: Canvas, heatmap: Heatmap, colours: Array, dark: Array, positions: range
) -> None:
    height = _CELL_HEIGHT * len(colours)
    cell = min((canvas.width - _LEFT) / len(positions), 1.5 * _CELL_WIDTH)
    axes = canvas.axes(_LEFT, 0.06, cell * len(positions), height)
    edges = np.arange(len(positions) + 1) - 0.5, np.arange(len(colours) + 1) - 0.5
    axes.pcolormesh(*edges, colours, edgecolors="white", linewidth=0.4)

    def put(token: str, column: int, row: float, colour: str) -> None:
        label, size = _fit(token, cell - 0.05)
        # A shared baseline keeps a row straight across scripts.
        axes.text(column, row - 0.21, label, size=size, color=colour, ha="center", va="baseline")

    for (line, column), is_on_dark in np.ndenumerate(dark):
        text = heatmap.text(heatmap.rows[line], positions[column])
        put(text, column, line, "white" if is_on_dark else "black")
    for column, position in enumerate(positions):
        generated = position >= len(heatmap.tokens) - heatmap.generated
        put(heatmap.tokens[position], column, -1.15, GREY if generated else "black")
    axes.set_xticks([])
    axes.tick_params(length=0)
    axes.set_xlabel("input token", labelpad=17)
    _label_layers(axes, heatmap.layers[heatmap.rows], 1)
    canvas.top += height + 0.5


def draw_key(canvas: Canvas, shading: Shading) -> None:
    """The colour bar or, for the leading language, a legend."""
    if shading.labels:
        colours = language_colours(shading.labels)
        canvas.label(f"{shading.title}, paler where its share is smaller", _LEFT, 0.08, 5, 7.5)
        columns = int(canvas.width - _LEFT)
        canvas.figure.legend(
            [Patch(color=colour) for colour in colours.values()],
            [drawable(english_name(code)) for code in colours],
            loc="upper left",
            bbox_to_anchor=(_LEFT, -canvas.top - 0.14),
            ncols=columns,
        )
        canvas.top += 0.25 + 0.17 * -(-len(colours) // columns)
        return
    axes = canvas.axes(_LEFT, 0, 2, 0.1)
    axes.imshow(np.array([list(map(channels, _RAMP))]), extent=(0, 1, 0, 1), aspect="auto")
    axes.set_xticks((0, 1), shading.ends)
    axes.set_yticks([])
    axes.tick_params(length=0)
    axes.spines[:].set_visible(False)
    canvas.label(shading.title, _LEFT + 2.1, 0.09, canvas.width - _LEFT - 2.1, 7.5)
    canvas.top += 0.38
