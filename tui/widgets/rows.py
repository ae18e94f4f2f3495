"""A list of any length with a cursor. Only the rows on screen are drawn."""

from collections.abc import Callable, Sequence
from typing import Generic, TypeVar

from rich.text import Text
from textual import events
from textual.message import Message

from thinkin.tui.widgets.lines import Lines

Item = TypeVar("Item")


def follow(start: int, cursor: int, visible: int, count: int) -> int:
    """Scroll as little as keeps the cursor in view and the view full."""
    return max(min(max(start, cursor - visible + 1), cursor, count - visible), 0)


class Rows(Lines, Generic[Item]):
    class Pointed(Message):
        """The mouse has moved the cursor."""

    class Chosen(Message):
        """A double click."""

    def __init__(
        self,
        draw_row: Callable[[Item, int], Text],
        heading: Callable[[int], Text] | None = None,
        empty: str = "",
    ) -> None:
        super().__init__()
        self._draw_row, self._heading, self.empty = draw_row, heading, empty
        self.items: Sequence[Item] = ()
        self.index = self._top = 0

    @property
    def current(self) -> Item | None:
        return self.items[self.index] if self.items else None

    def show(self, items: Sequence[Item], index: int | None = None) -> None:
        self.items = items
        self.move(0 if index is None else index - self.index)

    def move(self, rows: int) -> None:
        self.index = max(min(self.index + rows, len(self.items) - 1), 0)
        self.redraw()

    def draw(self, width: int, height: int) -> list[Text]:
        lines = [self._heading(width)] if self._heading else []
        visible = max(height - len(lines), 1)
        self._top = follow(self._top, self.index, visible, len(self.items))
        for index, item in enumerate(self.items[self._top : self._top + visible], self._top):
            lines.append(self._draw_row(item, width))
            if index == self.index:
                lines[-1] = Text(lines[-1].plain, "reverse")
                lines[-1].truncate(width, overflow="ellipsis", pad=True)
        return lines if self.items else [*lines, Text(self.empty, "dim")]

    def on_click(self, event: events.Click) -> None:
        index = self._top + event.y - bool(self._heading)
        if self._top <= index < len(self.items):
            self.move(index - self.index)
            self.post_message(self.Chosen() if event.chain > 1 else self.Pointed())

    def on_mouse_scroll_down(self, event: events.MouseScrollDown) -> None:
        self._scroll(event, 1)

    def on_mouse_scroll_up(self, event: events.MouseScrollUp) -> None:
        self._scroll(event, -1)

    def _scroll(self, event: events.MouseEvent, rows: int) -> None:
        event.stop()
        self.move(rows)
        self.post_message(self.Pointed())
