"""A tab with a panel of charts for each model."""

from collections.abc import Sequence

from rich.text import Text

from thinkin.core.results.run import Run
from thinkin.tui.draw.chart import Chart, Series
from thinkin.tui.panes.pane import Pane
from thinkin.tui.state.context import Context
from thinkin.tui.widgets.panels import Panels


class PanelledPane(Pane):
    """The cursor is a relative depth, so that it means the same in every model."""

    def __init__(self, context: Context) -> None:
        super().__init__(context)
        self.panels = Panels(self.draw_panel)

    def draw_panel(self, index: int, width: int, height: int) -> list[Text]:
        raise NotImplementedError

    def shown_runs(self) -> Sequence[Run]:
        raise NotImplementedError

    def cursor_row(self, run: Run) -> int:
        return round(min(max(self.context.workspace.depth, 0), 1) * (len(run.layers) - 1))

    def chart(
        self, run: Run, series: Sequence[Series], ceiling: float, width: int, height: int
    ) -> list[Text]:
        deepest = max(other.layers[-1] for other in self.shown_runs())
        last = deepest if self.context.workspace.shared_layer_axis else None
        cursor = run.layers[self.cursor_row(run)]
        return Chart(run.layers, series, height, self.context.ink, ceiling, last, cursor).lines(
            width
        )

    def action_move(self, across: int, down: int) -> None:
        self.panels.select(across)
        steps = max((len(run.layers) - 1 for run in self.shown_runs()), default=1)
        row = round(self.context.workspace.depth * steps) - down
        self.context.update(depth=min(max(row, 0), steps) / steps)

    def action_axis(self) -> None:
        self.context.update(shared_layer_axis=not self.context.workspace.shared_layer_axis)

    def action_open(self) -> None:
        raise NotImplementedError

    def zoom(self) -> None:
        self.panels.zoomed = not self.panels.zoomed

    async def on_panels_pointed(self, message: Panels.Pointed) -> None:
        self.sync()
        if message.twice:
            await self.app.run_action("open", self)
