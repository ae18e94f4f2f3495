"""The Compare tab: the current prompt in several models."""

from collections.abc import Sequence
from typing import ClassVar

from rich.text import Text
from textual.app import ComposeResult
from textual.binding import Binding, BindingType

from thinkin.core.hub.spec import ModelSpec
from thinkin.core.probes.query import LensQuery
from thinkin.core.results.grid import Grid
from thinkin.core.results.privacy import shareable
from thinkin.core.results.summary import grid_curves
from thinkin.core.support.text import layer_label, printable, probability
from thinkin.data.prompts import PromptEntry
from thinkin.tui import keys
from thinkin.tui.draw.chart import ceiling_for, series_of
from thinkin.tui.draw.heat import Heat
from thinkin.tui.draw.labels import fit_token
from thinkin.tui.draw.summary import grid_summary_lines
from thinkin.tui.panes.panelled import PanelledPane
from thinkin.tui.panes.prompted import PromptedPane
from thinkin.tui.state.context import Context
from thinkin.tui.state.trackers import GridTracker
from thinkin.tui.widgets.notice import notice_lines
from thinkin.tui.widgets.rows import follow


class ComparePane(PromptedPane, PanelledPane):
    KEYS: ClassVar[list[Binding]] = [*keys.PROMPT, *keys.COMPARE]
    BINDINGS: ClassVar[list[BindingType]] = [*keys.MOVEMENT, *KEYS]
    SEVERAL_MODELS: ClassVar[bool] = True

    def __init__(self, context: Context) -> None:
        super().__init__(context)
        self._trackers: dict[ModelSpec, GridTracker] = {}

    def compose(self) -> ComposeResult:
        yield self.panels

    def trackers(self) -> Sequence[GridTracker]:
        return list(self._trackers.values())

    def models(self) -> Sequence[ModelSpec]:
        return self.context.workspace.compared or [self.context.workspace.model]

    def use_models(self, specs: tuple[ModelSpec, ...]) -> None:
        self.context.update(compared=specs)

    def _query(self, entry: PromptEntry | None = None) -> LensQuery:
        words = entry.words if entry else self.context.workspace.words
        return self.context.query(entry, languages=not words)

    def sync(self) -> None:
        earlier, context = self._trackers, self.context
        self._trackers = {
            spec: earlier.pop(spec) if spec in earlier else GridTracker(context, context.on_change)
            for spec in dict.fromkeys(self.models())
        }
        for tracker in earlier.values():
            tracker.reset()
        for spec, tracker in self._trackers.items():
            tracker.show(spec, self._query())
            if tracker.complete:
                tracker.compute_ahead(map(self._query, context.neighbours()))
        self.panels.trackers = self.trackers()
        self.panels.redraw()

    @staticmethod
    def _grid(tracker: GridTracker) -> Grid | None:
        """The charts need only the last position."""
        partial = tracker.partial
        return partial.grid if partial and partial.ready[-1] and not tracker.awaits_words else None

    def shown_runs(self) -> list[Grid]:
        return [grid for grid in map(self._grid, self.trackers()) if grid]

    def draw_panel(self, index: int, width: int, height: int) -> list[Text]:
        tracker = self.trackers()[index]
        grid = self._grid(tracker)
        # While a model waits for its turn, its curves would be those of an earlier prompt.
        if grid is None or (tracker.loading and not tracker.current):
            return [Text(), *notice_lines(tracker, width, self.app.console)]
        lines: list[Text] = []
        if curves := grid_curves(grid):
            every = (s for other in self.shown_runs() for s in series_of(grid_curves(other)))
            summary = grid_summary_lines(grid, width)
            tall = max(min((height - len(summary)) * 6 // 10, 15), 4)
            lines = [
                *self.chart(grid, series_of(curves), ceiling_for(every), width, tall),
                *summary,
            ]
        return [*lines, *self._top_tokens(grid, width, height - len(lines))]

    def _top_tokens(self, grid: Grid, width: int, height: int) -> list[Text]:
        heat, count = Heat(grid, "entropy", self.context.ink), len(grid.layers)
        line = count - 1 - self.cursor_row(grid)
        first = follow(line - height // 2, line, height, count)
        lines = []
        for row in range(count)[::-1][first : first + height]:
            marked = "bold reverse" if row == self.cursor_row(grid) else "dim"
            text = Text.assemble((f"{layer_label(grid.layers[row]):>3}", marked), " ")
            text.append(*heat.cell(row, -1, min(width - 10, 14)))
            text.append(f" {probability(grid.top_probs[row, -1, 0])}")
            for token in grid.top_ids[row, -1, 1:][: max(width - 25, 0) // 10].tolist():
                text.append(f" {fit_token(grid.vocabulary[token], 9)}", "dim")
            lines.append(text)
        return lines

    def copied_text(self) -> str:
        return "\n".join(
            "".join(f"{line}\n" for line in (printable(grid.model), *grid_summary_lines(grid, 80)))
            for grid in shareable(self.runs())
        )

    def action_open(self) -> None:
        tracker = self.trackers()[self.panels.selected]
        grid = self._grid(tracker)
        layer = float(grid.layers[self.cursor_row(grid)]) if grid else None
        self.context.update(tab="lens", model=tracker.spec, layer=layer, column=None)
