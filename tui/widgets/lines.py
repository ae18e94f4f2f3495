"""A widget that is drawn as lines of text, and repaints only the lines that change."""

from collections.abc import Sequence

from rich.console import Console
from rich.text import Text
from textual.geometry import Region
from textual.strip import Strip
from textual.widget import Widget

Line = Text | Strip


def to_strip(line: Line, width: int, console: Console) -> Strip:
    """Text objects only: a string would be read as markup."""
    if isinstance(line, Text):
        if line.cell_len > width:
            line = line.copy()
            line.truncate(width, overflow="ellipsis")
        line = Strip(line.render(console)).apply_style(console.get_style(line.style))
    return line.adjust_cell_length(width).simplify()


def wrap(text: Text, width: int, console: Console) -> list[Text]:
    return list(text.wrap(console, max(width, 1)))


class Lines(Widget):
    ALLOW_SELECT = False

    def __init__(self, id: str | None = None) -> None:
        super().__init__(id=id)
        self._strips: list[Strip] = []
        self._drawn_size = (0, 0)

    def draw(self, width: int, height: int) -> Sequence[Line]:
        raise NotImplementedError

    def redraw(self) -> None:
        old = self._strips
        if self.display and self.size.area:
            self._draw()
        for y, strip in enumerate(self._strips):
            if y >= len(old) or strip != old[y]:
                self.refresh(Region(0, y, self.size.width, 1))

    def _draw(self) -> None:
        width, height = self._drawn_size = self.size
        lines = [*self.draw(width, height), *[Strip([])] * height][:height]
        self._strips = [to_strip(line, width, self.app.console) for line in lines]

    def on_hide(self) -> None:
        self._drawn_size = (0, 0)

    def render_line(self, y: int) -> Strip:
        if self._drawn_size != self.size:
            self._draw()
        strip = self._strips[y] if y < len(self._strips) else Strip.blank(self.size.width)
        return strip.apply_style(self.rich_style)
