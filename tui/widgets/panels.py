"""A panel for each model, side by side."""

from collections.abc import Callable, Iterable, Sequence

from rich.segment import Segment
from rich.style import Style
from rich.text import Text
from textual import events
from textual.strip import Strip

from thinkin.core.hub.spec import short_name
from thinkin.core.support.text import printable
from thinkin.tui.draw.labels import fit_text
from thinkin.tui.state.trackers import JobTracker
from thinkin.tui.widgets.lines import Lines, to_strip
from thinkin.tui.widgets.rows import follow

_NARROWEST = 25
_RULE = Strip([Segment("│", Style(dim=True))])


class PanelRow(Lines):
    def __init__(self, draw_panels: Callable[[range, int, int], Iterable[list[Text]]]) -> None:
        """`draw_panels` takes the visible panels' indices, and each one's width and height."""
        super().__init__()
        self._draw_panels = draw_panels
        self.trackers: Sequence[JobTracker] = ()
        self.selected = self._first = 0
        self.zoomed = False

    def select(self, step: int) -> None:
        self.selected = max(min(self.selected + step, len(self.trackers) - 1), 0)

    def _visible(self, width: int) -> int:
        return (
            1 if self.zoomed else max(min(len(self.trackers), (width + 1) // (_NARROWEST + 1)), 1)
        )

    def draw(self, width: int, height: int) -> list[Strip]:
        self.select(0)
        count = self._visible(width)
        self._first = follow(self._first, self.selected, count, len(self.trackers))
        each = (width + 1) // count - 1
        margin = 1 if each > 32 else 0
        shown = range(len(self.trackers))[self._first : self._first + count]
        bodies = self._draw_panels(shown, each - 2 * margin, height - 1)
        columns = []
        for index, body in zip(shown, bodies, strict=True):
            lines = [self._title(index, count, each), *(Text(" " * margin) + line for line in body)]
            lines += [Text()] * height
            columns.append([to_strip(line, each, self.app.console) for line in lines[:height]])
        return [
            Strip.join([piece for cell in row for piece in (_RULE, cell)][1:])
            for row in zip(*columns, strict=True)
        ]

    def _title(self, index: int, visible: int, width: int) -> Text:
        spec = self.trackers[index].spec
        name = f"{short_name(spec.name)} {spec.quantize or ''}" if spec else ""
        place = f"{index + 1}/{len(self.trackers)} " if visible < len(self.trackers) else ""
        style = "bold reverse" if index == self.selected else "bold"
        return Text.assemble((fit_text(printable(f" {place}{name}"), width), style))

    async def on_click(self, event: events.Click) -> None:
        each = max((self.size.width + 1) // self._visible(self.size.width), 1)
        self.select(self._first + event.x // each - self.selected)
        self.redraw()
        if event.chain > 1:
            await self.app.run_action("open", self.parent)
