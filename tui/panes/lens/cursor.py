"""The cell that is inspected, in one heatmap or in two that are lined up."""

from thinkin.core.present.captions import probe_labels
from thinkin.core.results.grid import Grid
from thinkin.data.errors import InputError
from thinkin.tui.draw.inspection import Inspection
from thinkin.tui.panes.lens.heatmaps import Heatmaps
from thinkin.tui.state.alignment import Alignment, align
from thinkin.tui.state.context import Context
from thinkin.tui.state.grid_tracker import GridTracker
from thinkin.tui.widgets.heatmap import Viewport


class Cursor:
    def __init__(self, context: Context, heatmaps: Heatmaps) -> None:
        self.context, self._heatmaps = context, heatmaps
        self._alignment: Alignment | None = None
        self._aligned: object = None
        self._interventions: object = ()
        self.inspected = 0
        """Which heatmap."""
        self.selected = 0
        """Which of the cell's top tokens."""

    def sync(self) -> None:
        now, shown = self.context.workspace, self._heatmaps.shown
        if now.probe.interventions != self._interventions:
            self._interventions = now.probe.interventions
            self.inspected = 1 if now.probe.interventions else 0
        self.inspected = min(self.inspected, len(shown) - 1)
        self._heatmaps.inspector.inspection = None
        filled = [(view, view.tracker.partial) for view in shown if view.tracker.partial]
        grids = [partial.grid for _, partial in filled]
        if (key := (grids, now.layer_range)) != self._aligned:
            self._aligned, self._alignment = key, align(grids, now.layer_range) if grids else None
        if not (alignment := self._alignment):
            return
        row, column = alignment.row_of(now.layer), alignment.column_of(now.column)
        titled = len(shown) > 1 or any(map(probe_labels, grids))
        for index, (view, partial) in enumerate(filled):
            inspected, rows = view is shown[self.inspected], alignment.rows[index]
            view.viewport = Viewport(rows, alignment.columns[index], row, column, titled, inspected)
            position = alignment.position_at(index, column)
            view.tracker.look(None if now.column is None else position)
            if inspected and partial.ready[position]:
                self._inspect(partial.grid, rows[row], position, grids[0])

    def _inspect(self, grid: Grid, row: int, position: int, first: Grid) -> None:
        self.selected = max(min(self.selected, grid.top_ids.shape[2] - 1), 0)
        is_after = grid is not first and grid.probe.interventions
        before = first if is_after and grid.token_ids == first.token_ids else None
        self._heatmaps.inspector.inspection = Inspection(
            grid, row, position, self.selected, before, self.tracker.awaits_words
        )

    @property
    def tracker(self) -> GridTracker:
        """The inspected heatmap's."""
        return self._heatmaps.views[self.inspected].tracker

    @property
    def inspection(self) -> Inspection:
        if self._heatmaps.inspector.inspection is None:
            raise InputError("That cell is not computed yet.")
        return self._heatmaps.inspector.inspection

    def point(self, row: int, column: int) -> None:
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
        if (viewport := self._heatmaps.views[self.inspected].viewport) and row not in viewport.rows:
            self.context.update(layer_range=None)
        if viewport := self._heatmaps.views[self.inspected].viewport:
            self.point(viewport.rows.index(row), viewport.columns.index(position))

    def action_move(self, across: int, down: int) -> None:
        if alignment := self._alignment:
            now = self.context.workspace
            self.point(alignment.row_of(now.layer) + down, alignment.column_of(now.column) + across)

    def action_select(self, step: int) -> None:
        self.selected += step
        self.context.app.redraw()

    def action_other_heatmap(self) -> None:
        self.inspected = 1 - self.inspected
        self.context.app.redraw()
