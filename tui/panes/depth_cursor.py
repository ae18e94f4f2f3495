"""The cursor of a tab that has a panel for each model."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass

from rich.text import Text

from thinkin.core.present.blocks import Chart
from thinkin.core.results.run import Run
from thinkin.tui.draw.chart import chart_lines
from thinkin.tui.state.context import Context
from thinkin.tui.widgets.panels import PanelRow


@dataclass
class DepthCursor:
    """It is a relative depth, so that it means the same in every model."""

    context: Context
    panels: PanelRow
    shown_runs: Callable[[], Sequence[Run]]

    def row_in(self, run: Run) -> int:
        return round(min(max(self.context.workspace.depth, 0), 1) * (len(run.layers) - 1))

    def layer_in(self, run: Run) -> float:
        return float(run.layers[self.row_in(run)])

    def chart(
        self, run: Run, chart: Chart, beside: Iterable[Chart], width: int, height: int
    ) -> list[Text]:
        deepest = max(other.layers[-1] for other in self.shown_runs())
        last = deepest if self.context.workspace.shared_layer_axis else None
        ink, cursor = self.context.ink, self.layer_in(run)
        return chart_lines(chart, width, height, ink, beside=beside, last_layer=last, cursor=cursor)

    def move(self, across: int, down: int) -> None:
        self.panels.select(across)
        steps = max((len(run.layers) - 1 for run in self.shown_runs()), default=1)
        row = round(self.context.workspace.depth * steps) - down
        self.context.update(depth=min(max(row, 0), steps) / steps)

    def action_axis(self) -> None:
        self.context.update(shared_layer_axis=not self.context.workspace.shared_layer_axis)
