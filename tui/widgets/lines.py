"""A widget that is drawn as lines of text, and repaints only the lines that change."""

from collections.abc import Iterable, Sequence

from rich.console import Console
from rich.segment import Segment
from rich.style import Style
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
        style = console.get_style(line.style)
        segments: Iterable[Segment] = Segment.apply_style(line.render(console), style or None)
    else:
        segments = line
    return Strip(Segment.adjust_line_length(list(Segment.simplify(segments)), width), width)


class Lines(Widget):
    ALLOW_SELECT = False

    def __init__(self, id: str | None = None) -> None:
        super().__init__(id=id)
        self._strips: list[Strip] = []
        self._drawn_size = (0, 0)
        self._base_style = Style()

    def draw(self, width: int, height: int) -> Sequence[Line]:
        raise NotImplementedError

    def redraw(self) -> None:
        old = self._strips
        if self.display and self.size.area:
            self._draw()
        changed = [
            Region(0, y, self._drawn_size[0], 1)
            for y, strip in enumerate(self._strips)
            if y >= len(old) or strip != old[y]
        ]
        if changed:
            self.refresh(*changed)

    def _draw(self) -> None:
        width, height = self._drawn_size = self.size
        console = self.app.console
        strips = [to_strip(line, width, console) for line in self.draw(width, height)[:height]]
        self._strips = strips + [Strip.blank(width)] * (height - len(strips))

    def on_hide(self) -> None:
        self._drawn_size = (0, 0)

    def render_lines(self, crop: Region) -> list[Strip]:
        if self._drawn_size != self.size:
            self._draw()
        self._base_style = self.rich_style  # slow to work out, so not once a line
        return super().render_lines(crop)

    def render_line(self, y: int) -> Strip:
        strip = self._strips[y] if y < len(self._strips) else Strip.blank(self._drawn_size[0])
        return strip.apply_style(self._base_style)
