"""The figure of a lens result: a heatmap for each model, then the curves."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import partial

import numpy as np

from thinkin.core.export.canvas import Canvas, Drawing
from thinkin.core.export.charts import PANEL_WIDTH, Panel, draw_panels, in_rows
from thinkin.core.export.heatmap import draw_heatmap, heatmap_width
from thinkin.core.present.captions import grid_notes, model_title, provenance
from thinkin.core.present.window import Window
from thinkin.core.results.grid import Grid
from thinkin.core.results.run import Array
from thinkin.core.results.study import Curve
from thinkin.core.support.text import token_label
from thinkin.data.languages import english_name

_PROMPT_CHARACTERS = 300


PanelsOf = Callable[[Grid, str, Window], Iterable[Panel]]
NotesOf = Callable[[Grid], Iterable[str]]


def lens_figure(
    grids: Sequence[Grid],
    colouring: str,
    windows: Sequence[Window],
    *,
    panels_of: PanelsOf | None = None,
    notes_of: NotesOf = grid_notes,
) -> Drawing:
    """Each grid has its own window, since models differ in depth."""
    width = max(2 * PANEL_WIDTH, *map(heatmap_width, grids, windows))
    return Drawing(width, partial(_draw, grids, colouring, windows, panels_of or _panels, notes_of))


def _draw(
    grids: Sequence[Grid],
    colouring: str,
    windows: Sequence[Window],
    panels_of: PanelsOf,
    notes_of: NotesOf,
    canvas: Canvas,
) -> None:
    panels: list[Panel] = []
    prompt = None
    for grid, window in zip(grids, windows, strict=True):
        if grid.prompt != prompt:
            prompt = grid.prompt
            canvas.write(f"Prompt: {_ending(prompt)}", 9, "black")
            canvas.top += 0.08
        canvas.write(title := model_title(grid, grids), 10, "black")
        if notes := " ".join((*notes_of(grid), *window.omissions(grid))):
            canvas.write(notes)
        draw_heatmap(canvas, grid, colouring, window)
        panels += panels_of(grid, title, window)
    columns = int(canvas.width / PANEL_WIDTH)
    if len(grids) == 1:
        draw_panels(canvas, in_rows(panels, columns))
    else:
        kinds: dict[tuple[str, str], list[Panel]] = {}
        for panel in panels:
            kinds.setdefault((panel.quantity, panel.row), []).append(panel)
        draw_panels(canvas, [row for kind in kinds.values() for row in in_rows(kind, columns)])
    for line in dict.fromkeys(map(provenance, grids)):
        canvas.write(line, 6)


def _ending(prompt: str) -> str:
    if (cut := len(prompt) - _PROMPT_CHARACTERS) <= 0:
        return prompt
    return f"(after {cut:,} more characters) …{prompt[cut:]}"


def _panels(grid: Grid, title: str, window: Window) -> Iterator[Panel]:
    rows, position = window.rows(grid), window.positions(grid)[-1]
    place = f"after {token_label(grid.tokens[position])} (position {position:,})"

    def panel(where: str, quantity: str, lines: Mapping[str, tuple[str, Array]]) -> Panel:
        curves = {key: Curve(y[rows], y[rows], y[rows]) for key, (_, y) in lines.items()}
        names = {key: name for key, (name, _) in lines.items()}
        return Panel(title, where, quantity, grid.layers[rows], curves, names)

    if words := {c: (f"{c}: {w.typed}", np.exp(w.logprob)) for c, w in grid.words.items()}:
        yield panel("Words after the prompt", "word probability", words)
    if shares := {c: (english_name(c), s[:, position]) for c, s in grid.languages.items()}:
        yield panel(f"Languages {place}", "share of the distribution", shares)
    labels = {token: token_label(grid.vocabulary[token]) for token in grid.pins}
    # A pin is keyed by its text, to look the same for every model, unless two ids share one.
    distinct = len(set(labels.values())) == len(labels)
    pins = {
        f"pin {name}": (name, np.exp(track.logprob[:, position]))
        for token, track in grid.pins.items()
        for name in [labels[token] if distinct else f"{labels[token]} ({token})"]
    }
    if pins:
        yield panel(f"Pinned tokens {place}", "pinned probability", pins)
