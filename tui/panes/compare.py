"""The Compare tab: the current prompt in several models."""

from collections.abc import Mapping, Sequence
from typing import ClassVar

from rich.text import Text
from textual.app import ComposeResult
from textual.binding import Binding, BindingType

from thinkin.core.hub.spec import ModelSpec
from thinkin.core.present.blocks import Panel
from thinkin.core.present.captions import probe_labels
from thinkin.core.present.grid import grid_panels, heatmap_of
from thinkin.core.present.window import Selection
from thinkin.core.probes.query import LensQuery
from thinkin.core.results.grid import Grid
from thinkin.core.support.text import layer_label, printable, probability
from thinkin.data.prompts import PromptEntry
from thinkin.tui import keys
from thinkin.tui.draw.heat import Heat
from thinkin.tui.draw.labels import fit_token
from thinkin.tui.draw.table import copied_summaries, summary_lines
from thinkin.tui.panes.depth_cursor import DepthCursor
from thinkin.tui.panes.pane import Pane
from thinkin.tui.panes.prompt_keys import PromptKeys
from thinkin.tui.state.context import Context
from thinkin.tui.state.grid_tracker import GridTracker
from thinkin.tui.widgets.notice import notice_lines
from thinkin.tui.widgets.panels import PanelRow
from thinkin.tui.widgets.rows import follow


class ComparePane(Pane):
    KEYS: ClassVar[list[Binding]] = [*keys.PROMPT, *keys.COMPARE]
    BINDINGS: ClassVar[list[BindingType]] = [*keys.MOVEMENT, *KEYS]
    SHOWS_PROMPT: ClassVar[bool] = True
    SEVERAL_MODELS: ClassVar[bool] = True

    def __init__(self, context: Context) -> None:
        super().__init__(context)
        self._trackers: dict[ModelSpec, GridTracker] = {}
        self.panels = PanelRow(self._draw_panels)
        self.cursor = self.add_part(DepthCursor(context, self.panels, self.shown_runs))
        self.add_part(PromptKeys(context))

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
        return self.context.query(
            entry, languages=not words, probe=self.context.workspace.plain_probe
        )

    def sync(self) -> None:
        earlier, context = self._trackers, self.context
        self._trackers = {
            spec: earlier.pop(spec) if spec in earlier else GridTracker(context)
            for spec in dict.fromkeys(self.models())
        }
        for tracker in earlier.values():
            tracker.leave()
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

    def _draw_panels(self, shown: range, width: int, height: int) -> list[list[Text]]:
        trackers = self.trackers()
        panels = {t: panel for t in trackers if (g := self._grid(t)) and (panel := _summed_up(g))}
        return [self._draw_panel(trackers[index], panels, width, height) for index in shown]

    def _draw_panel(
        self, tracker: GridTracker, panels: Mapping[GridTracker, Panel], width: int, height: int
    ) -> list[Text]:
        grid = self._grid(tracker)
        # While a model waits for its turn, its curves would be those of an earlier prompt.
        if grid is None or (tracker.loading and not tracker.current):
            return [Text(), *notice_lines(tracker, width, self.app.console)]
        lines = [Text(printable(label), "dim") for label in probe_labels(grid)]
        if panel := panels.get(tracker):
            every = [other.charts[0] for other in panels.values()]
            summary = summary_lines(panel, width)
            tall = max(min((height - len(summary)) * 6 // 10, 15), 4)
            lines += self.cursor.chart(grid, panel.charts[0], every, width, tall)
            lines += summary
        return [*lines, *self._top_tokens(grid, width, height - len(lines))]

    def _top_tokens(self, grid: Grid, width: int, height: int) -> list[Text]:
        heat, count = Heat(heatmap_of(grid, Selection()), self.context.ink), len(grid.layers)
        line = count - 1 - self.cursor.row_in(grid)
        first = follow(line - height // 2, line, height, count)
        lines = []
        for row in range(count)[::-1][first : first + height]:
            marked = "bold reverse" if row == self.cursor.row_in(grid) else "dim"
            text = Text.assemble((f"{layer_label(grid.layers[row]):>3}", marked), " ")
            text.append(*heat.cell(row, -1, min(width - 10, 14)))
            text.append(f" {probability(grid.top_probs[row, -1, 0])}")
            for token in grid.top_ids[row, -1, 1:][: max(width - 25, 0) // 10].tolist():
                text.append(f" {fit_token(grid.vocabulary[token], 9)}", "dim")
            lines.append(text)
        return lines

    def copied_text(self) -> str:
        return copied_summaries(self.runs(), _summed_up)

    def zoom(self) -> None:
        self.panels.zoomed = not self.panels.zoomed

    def action_move(self, across: int, down: int) -> None:
        self.cursor.move(across, down)

    def action_open(self) -> None:
        tracker = self.trackers()[self.panels.selected]
        grid = self._grid(tracker)
        layer = self.cursor.layer_in(grid) if grid else None
        self.context.update(tab="lens", model=tracker.spec, layer=layer, column=None)


def _summed_up(grid: Grid) -> Panel | None:
    return next((panel for panel in grid_panels(grid).values() if panel.table), None)
