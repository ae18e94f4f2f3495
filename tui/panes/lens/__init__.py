"""The Lens tab."""

from collections.abc import Sequence
from typing import ClassVar

from textual.app import ComposeResult
from textual.binding import Binding, BindingType

from thinkin.core.present.shading import colourings
from thinkin.tui import keys
from thinkin.tui.panes.lens.cursor import Cursor
from thinkin.tui.panes.lens.display import Display
from thinkin.tui.panes.lens.find import Finder
from thinkin.tui.panes.lens.generation import Generation
from thinkin.tui.panes.lens.heatmaps import Heatmaps
from thinkin.tui.panes.lens.probing import Probing
from thinkin.tui.panes.pane import Pane
from thinkin.tui.panes.prompt_keys import PromptKeys
from thinkin.tui.state.context import Context
from thinkin.tui.state.grid_tracker import GridTracker
from thinkin.tui.state.trackers import JobTracker
from thinkin.tui.widgets.heatmap import HeatmapView
from thinkin.tui.widgets.inspector import Inspector


class LensPane(Pane):
    KEYS: ClassVar[list[Binding]] = [*keys.PROMPT, *keys.LENS, *keys.BEYOND]
    BINDINGS: ClassVar[list[BindingType]] = [*keys.MOVEMENT, *KEYS]
    SHOWS_PROMPT: ClassVar[bool] = True

    def __init__(self, context: Context) -> None:
        super().__init__(context)
        self.heatmaps = Heatmaps(context)
        self.cursor = self.add_part(Cursor(context, self.heatmaps))
        self.generation = self.add_part(Generation(context, self.cursor))
        self.probing = self.add_part(Probing(context))
        for part in (
            PromptKeys(context),
            Display(context, self.cursor),
            Finder(context, self.cursor),
        ):
            self.add_part(part)

    def compose(self) -> ComposeResult:
        yield from (*self.heatmaps.views, self.heatmaps.inspector)

    def sync(self) -> None:
        self.heatmaps.request()
        self.cursor.sync()
        self.heatmaps.arrange()
        self.generation.sync()

    def trackers(self) -> Sequence[GridTracker]:
        return [view.tracker for view in self.heatmaps.shown]

    def jobs(self) -> Sequence[JobTracker]:
        return [*self.trackers(), self.probing.job]

    def go_back(self) -> bool:
        return self.generation.stop()

    def zoom(self) -> None:
        self.heatmaps.zoom()

    def copied_text(self) -> str:
        return self.cursor.inspection.as_table()

    def saved_colouring(self) -> str | None:
        colouring, grids = self.context.workspace.colouring, [t.result for t in self.trackers()]
        return colouring if all(colouring in colourings(grid) for grid in grids if grid) else None

    def on_heatmap_view_pointed(self, message: HeatmapView.Pointed) -> None:
        self.cursor.inspected = self.heatmaps.views.index(message.heatmap)
        self.cursor.point(message.row, message.column)

    def on_inspector_pointed(self, message: Inspector.Pointed) -> None:
        self.cursor.action_select(message.selected - self.cursor.selected)
