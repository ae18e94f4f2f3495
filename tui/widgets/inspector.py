"""The side pane that follows the heatmap's cursor."""

from dataclasses import dataclass

from rich.text import Text
from textual import events
from textual.message import Message

from thinkin.tui.draw.inspection import Inspection
from thinkin.tui.state.context import Context
from thinkin.tui.widgets.lines import Lines


class Inspector(Lines):
    @dataclass
    class Pointed(Message):
        selected: int

    def __init__(self, context: Context) -> None:
        super().__init__()
        self._shared = context
        self.inspection: Inspection | None = None

    def draw(self, width: int, height: int) -> list[Text]:
        return self.inspection.lines(width, height, self._shared.ink) if self.inspection else []

    def on_click(self, event: events.Click) -> None:
        if cell := self.inspection:
            selected = event.y - cell.header_lines
            if 0 <= selected < cell.grid.top_ids.shape[2]:
                self.post_message(self.Pointed(selected))
