"""Layers by positions, with headers that stay put."""

from collections.abc import Sequence
from dataclasses import dataclass

from rich.segment import Segment
from rich.style import Style
from rich.text import Text
from textual import events
from textual.message import Message
from textual.strip import Strip

from thinkin.core.present.captions import model_title, probe_labels
from thinkin.core.present.grid import heatmap_of
from thinkin.core.present.window import Selection
from thinkin.core.support.text import layer_label, printable
from thinkin.tui.draw.heat import Heat
from thinkin.tui.draw.labels import fit_text, fit_token
from thinkin.tui.state.grid_tracker import GridTracker
from thinkin.tui.widgets.lines import Line, Lines
from thinkin.tui.widgets.notice import notice_lines
from thinkin.tui.widgets.rows import follow

_GUTTER = 5
_DIM, _BOLD = Style(dim=True), Style(bold=True)
_MARKED = Style(bold=True, reverse=True)
_GENERATED = Style(italic=True, underline=True)


@dataclass(frozen=True)
class Viewport:
    """Which of a grid's layers and positions go on which lines and columns."""

    rows: Sequence[int]
    columns: Sequence[int]
    row: int
    column: int
    titled: bool = False
    inspected: bool = True


class HeatmapView(Lines):
    @dataclass
    class Pointed(Message):
        heatmap: "HeatmapView"
        row: int
        column: int

    def __init__(self, tracker: GridTracker, id: str) -> None:
        super().__init__(id)
        self.tracker = tracker
        self.viewport: Viewport | None = None
        self._top = self._left = 0
        self._heat: Heat | None = None
        self._heat_key: object = None
        self._rows: dict[int, list[Segment]] = {}
        self._rows_key: object = None

    @property
    def _cell_width(self) -> int:
        workspace = self.tracker.context.workspace
        return 1 if workspace.overview else max(workspace.cell_width, 4)

    def draw(self, width: int, height: int) -> list[Line]:
        partial, viewport, context = self.tracker.partial, self.viewport, self.tracker.context
        if partial is None or viewport is None:
            name = printable(self.tracker.spec.name) if self.tracker.spec else ""
            body = [Text(name, "bold"), *notice_lines(self.tracker, width - 4, self.app.console)]
            return [Text(), *(Text.assemble("  ", line) for line in body)]

        heat_key = self.tracker.version, context.workspace.colouring, context.ink
        if self._heat is None or heat_key != self._heat_key:
            heatmap = heatmap_of(partial.grid, Selection(colouring=context.workspace.colouring))
            self._heat, self._heat_key = Heat(heatmap, context.ink), heat_key
        across = max((width - _GUTTER) // self._cell_width, 1)
        failure = (
            notice_lines(self.tracker, width, self.app.console) if self.tracker.failure else []
        )
        failure = [line for line in failure if line][: height // 2]
        down = max(height - 2 - viewport.titled - len(failure), 1)
        self._left = follow(self._left, viewport.column, across, len(viewport.columns))
        self._top = follow(self._top, viewport.row, down, len(viewport.rows))
        positions = viewport.columns[self._left : self._left + across]
        if (rows_key := (heat_key, positions, self._cell_width)) != self._rows_key:
            self._rows, self._rows_key = {}, rows_key

        lines: list[Line] = [self._title(viewport, width)] if viewport.titled else []
        lines.append(self._header(viewport, positions))
        for line, row in enumerate(viewport.rows[self._top : self._top + down], start=self._top):
            if row not in self._rows:
                self._rows[row] = [self._cell(row, position) for position in positions]
            cells = self._rows[row]
            if line == viewport.row:
                cells, at = list(cells), viewport.column - self._left
                cells[at] = self._cursor(row, positions[at])
            label = f"{layer_label(partial.grid.layers[row]):>{_GUTTER - 1}}"
            gutter = Segment(label, _MARKED if line == viewport.row else _DIM)
            lines.append(Strip([gutter, Segment(" "), *cells]))
        return [*lines, self._legend(viewport, positions, down, width), *failure]

    def _cell(self, row: int, position: int) -> Segment:
        assert self._heat and self.tracker.partial
        if position < 0 or not self.tracker.partial.ready[position]:
            return Segment(("·" if position >= 0 else "").ljust(self._cell_width), _DIM)
        return Segment(*self._heat.cell(row, position, self._cell_width))

    def _cursor(self, row: int, position: int) -> Segment:
        """Black on white or the reverse, in brackets: it shows on any colour, or none."""
        text, width = self._cell(row, position).text, self._cell_width
        return Segment("◆" if width == 1 else f"[{fit_text(text.strip(), width - 2)}]", _MARKED)

    def _title(self, viewport: Viewport, width: int) -> Text:
        assert self.tracker.partial
        grid = self.tracker.partial.grid
        name = model_title(grid, [])
        if grid.probe.interventions:
            name = f"after: {' · '.join(reversed(probe_labels(grid)))}"
        return Text(fit_text(printable(f" {name}"), width), _MARKED if viewport.inspected else _DIM)

    def _header(self, viewport: Viewport, positions: Sequence[int]) -> Strip:
        assert self.tracker.partial
        grid, width = self.tracker.partial.grid, self._cell_width
        more_left = "‹" if self._left else " "
        if width == 1:
            ruler = "".join(f"{'|' + str(p):<10}" for p in positions[::10])[: len(positions)]
            return Strip([Segment(f"{more_left:>{_GUTTER - 1}} " + ruler, _DIM)])
        segments = [Segment(f"{more_left:>{_GUTTER - 1}} ", _DIM)]
        for column, position in enumerate(positions, start=self._left):
            style = _MARKED if column == viewport.column else _BOLD
            if position >= len(grid.tokens) - grid.generated:
                style += _GENERATED
            label = fit_token(grid.tokens[position], width - 1) if position >= 0 else ""
            segments += [Segment(label or " " * (width - 1), style), Segment(" ")]
        return Strip(segments)

    def _legend(self, viewport: Viewport, positions: Sequence[int], down: int, width: int) -> Text:
        assert self._heat and self.tracker.partial
        arrows = ("↑" if self._top else "") + ("↓" if self._top + down < len(viewport.rows) else "")
        legend = Text.assemble((f"{arrows:>{_GUTTER - 1}} ", _DIM), self._heat.legend)
        shown = [position for position in positions if position >= 0] or [0]
        extent = f"  {shown[0] + 1}–{shown[-1] + 1} of {len(self.tracker.partial.grid.tokens)}"
        if len(positions) < len(viewport.columns) and legend.cell_len + len(extent) <= width:
            legend.append(extent, _DIM)
        return legend

    def on_click(self, event: events.Click) -> None:
        if self.viewport and event.x >= _GUTTER:
            row = self._top + max(event.y - 1 - self.viewport.titled, 0)
            column = self._left + (event.x - _GUTTER) // self._cell_width
            self.post_message(self.Pointed(self, row, column))
