"""The Lens tab's heatmaps and inspector, and the cursor that ties them together."""

from collections.abc import Sequence
from typing import Any

from textual.app import ComposeResult

from thinkin.core.hub.spec import ModelSpec
from thinkin.core.probes.query import LensQuery, Probe
from thinkin.core.results.measures import LANGUAGE
from thinkin.data.errors import InputError
from thinkin.data.prompts import PromptEntry
from thinkin.tui.draw.inspection import Inspection
from thinkin.tui.panes.prompted import PromptedPane
from thinkin.tui.state.alignment import Alignment, align
from thinkin.tui.state.context import Context
from thinkin.tui.state.trackers import GridTracker
from thinkin.tui.widgets.heatmap import Heatmap, Viewport
from thinkin.tui.widgets.inspector import Inspector

_ROOM_FOR_THREE = 120
"""Narrower than this, two heatmaps leave no room for the inspector."""


class HeatmapsPane(PromptedPane):
    def __init__(self, context: Context) -> None:
        super().__init__(context)
        self._heatmaps = [
            Heatmap(GridTracker(context, context.on_change), name) for name in ("first", "second")
        ]
        self._inspector = Inspector(context)
        self._alignment: Alignment | None = None
        self._aligned: object = None
        self.inspected = self.selected = self._zoom = 0

    def compose(self) -> ComposeResult:
        yield from self._heatmaps
        yield self._inspector

    def _wanted(self, entry: PromptEntry | None = None) -> list[tuple[ModelSpec, LensQuery]]:
        """The model; and beside it the same model shifted, or another one."""
        now = self.context.workspace

        def request(spec: ModelSpec, **view: Any) -> tuple[ModelSpec, LensQuery]:
            own = spec.name == now.model.name
            return spec, self.context.query(
                entry,
                pins=now.pins.get(spec.name, ()),
                languages=now.colouring.startswith((LANGUAGE, "share-")),
                continuation=now.continuation if own and not entry else (),
                probe=Probe(now.sublayers, now.tuned_lens if own else None, **view),
            )

        if now.shift:
            return [request(now.model), request(now.model, shift=now.shift)]
        return [request(spec) for spec in (now.model, now.beside) if spec]

    def trackers(self) -> Sequence[GridTracker]:
        now = self.context.workspace
        return [
            heatmap.tracker for heatmap in self._heatmaps[: 2 if now.shift or now.beside else 1]
        ]

    def sync(self) -> None:
        wanted, upcoming = self._wanted(), [*map(self._wanted, self.context.neighbours())]
        for index, (spec, query) in enumerate(wanted):
            tracker = self._heatmaps[index].tracker
            tracker.show(spec, query, self.context.workspace.column)
            if tracker.complete:
                tracker.compute_ahead(requests[index][1] for requests in upcoming)
        if len(wanted) == 1:
            self._heatmaps[1].tracker.reset()
            self.inspected = 0
        self._place_cursor(self._heatmaps[: len(wanted)])
        self._arrange(len(wanted))

    def _place_cursor(self, shown: list[Heatmap]) -> None:
        now = self.context.workspace
        filled = [
            (heatmap, heatmap.tracker.partial) for heatmap in shown if heatmap.tracker.partial
        ]
        self._inspector.inspection = None
        if (key := (filled, now.layer_range)) != self._aligned:
            self._aligned = key
            grids = [partial.grid for _, partial in filled]
            self._alignment = align(grids, now.layer_range) if grids else None
        if not (alignment := self._alignment):
            return
        row, column = alignment.row_of(now.layer), alignment.column_of(now.column)
        for index, (heatmap, partial) in enumerate(filled):
            inspected = heatmap is shown[self.inspected]
            rows, position = alignment.rows[index], alignment.position_at(index, column)
            heatmap.viewport = Viewport(
                rows, alignment.columns[index], row, column, len(shown) > 1, inspected
            )
            heatmap.tracker.look(None if now.column is None else position)
            if inspected and partial.ready[position]:
                grid, first = partial.grid, filled[0][1].grid
                self.selected = max(min(self.selected, grid.top_ids.shape[2] - 1), 0)
                before = first if grid.shift and grid.token_ids == first.token_ids else None
                self._inspector.inspection = Inspection(
                    grid,
                    rows[row],
                    position,
                    self.selected,
                    before if first is not grid else None,
                    heatmap.tracker.awaits_words,
                )

    def _arrange(self, count: int) -> None:
        crowded = count == 2 and self.app.size.width < _ROOM_FOR_THREE
        shown = [self._zoom < 2, self._zoom < 2 and count == 2, self._zoom != 1 and not crowded]
        shown[2] = self._zoom == 2 or (shown[2] and self._alignment is not None)
        self._inspector.set_class(self._zoom == 2, "alone")
        for widget, visible in zip((*self._heatmaps, self._inspector), shown, strict=True):
            if widget.display != visible:
                widget.display = visible
            widget.redraw()

    def zoom(self) -> None:
        self._zoom = (self._zoom + 1) % 3

    @property
    def tracker(self) -> GridTracker:
        """The inspected heatmap's."""
        return self._heatmaps[self.inspected].tracker

    @property
    def inspection(self) -> Inspection:
        if self._inspector.inspection is None:
            raise InputError("That cell is not computed yet.")
        return self._inspector.inspection

    def copied_text(self) -> str:
        return self.inspection.as_table()

    def _point(self, row: int, column: int) -> None:
        if alignment := self._alignment:
            row = min(max(row, 0), len(alignment.layers) - 1)
            column = alignment.column_of(column)
            self.selected = 0
            self.context.update(
                layer=alignment.layers[row] if row else None,
                column=None if column == alignment.column_of(None) else column,
            )

    def go_to(self, row: int, position: int) -> None:
        """Move to a cell of the inspected grid, widening the layer range if it hides the cell."""
        if (viewport := self._heatmaps[self.inspected].viewport) and row not in viewport.rows:
            self.context.update(layer_range=None)
        if viewport := self._heatmaps[self.inspected].viewport:
            self._point(viewport.rows.index(row), viewport.columns.index(position))

    def action_move(self, across: int, down: int) -> None:
        if alignment := self._alignment:
            now = self.context.workspace
            self._point(
                alignment.row_of(now.layer) + down, alignment.column_of(now.column) + across
            )

    def action_select(self, step: int) -> None:
        self.selected += step
        self.sync()

    def action_other_heatmap(self) -> None:
        self.inspected = 1 - self.inspected
        self.sync()

    def on_heatmap_pointed(self, message: Heatmap.Pointed) -> None:
        self.inspected = self._heatmaps.index(message.heatmap)
        self._point(message.row, message.column)

    def on_inspector_pointed(self, message: Inspector.Pointed) -> None:
        self.action_select(message.selected - self.selected)
