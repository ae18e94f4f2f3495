"""A figure that is laid out in inches from the top down, and grows as it is filled."""

import io
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from matplotlib import patheffects, style
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.font_manager import FontEntry, fontManager
from matplotlib.text import Text
from matplotlib.transforms import Bbox

from thinkin.core.export.fonts import FONTS, shorten, wrap

GREY = "#555555"

_MARGIN = 0.12
_DPI = 300
_MAX_PIXELS = 30e6
_STYLE: dict[Any, Any] = {
    "font.family": list(FONTS),
    "font.size": 8,
    "text.parse_math": False,
    "axes.linewidth": 0.6,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.formatter.useoffset": False,
    "xtick.labelsize": 7,
    "ytick.labelsize": 7,
    "legend.frameon": False,
    "legend.fontsize": 7.5,
    "legend.borderpad": 0,
    "legend.borderaxespad": 0,
    "legend.columnspacing": 1,
    "svg.hashsalt": "thinkin",
}
# Without a date, the same result gives the same file.
_METADATA: dict[str, Any] = {".svg": {"Date": None}, ".pdf": {"CreationDate": None}}
_DRAWING = threading.Lock()


@contextmanager
def _house_style() -> Iterator[None]:
    """matplotlib's settings and fonts are global, so they are lent to one figure at a time."""
    entries = [FontEntry(fname=str(path), name=name) for name, path in FONTS.items()]
    with _DRAWING, style.context(["default", _STYLE]):
        fontManager.ttflist.extend(entries)
        try:
            yield
        finally:
            for entry in entries:
                fontManager.ttflist.remove(entry)


class Canvas:
    """`top` is where the next thing goes, in inches below the top edge."""

    def __init__(self, width: float) -> None:
        # On a figure of one inch, figure coordinates are inches. Saving chooses the real extent.
        self.figure = Figure(figsize=(1, 1))
        self.width = width
        self.top = 0.0

    def write(self, text: str, size: float = 7, colour: str = GREY) -> None:
        """A paragraph across the canvas."""
        for line in wrap(text, size, self.width):
            self.top += size * 1.45 / 72
            self.figure.text(0, 0.04 - self.top, line, size=size, color=colour)

    def label(
        self, text: str, left: float, below: float, width: float, size: float, colour: str = "black"
    ) -> None:
        """One line, whose baseline is `below` the top."""
        line = shorten(text, size, width)
        self.figure.text(left, -self.top - below, line, size=size, color=colour)

    def axes(self, left: float, below: float, width: float, height: float) -> Axes:
        return self.figure.add_axes((left, -self.top - below - height, width, height))


def render_canvas(width: float, draw: Callable[[Canvas], None], suffix: str) -> bytes:
    file = io.BytesIO()
    with _house_style():
        draw(canvas := Canvas(width))
        if suffix == ".pdf":
            # Outlines, since publishers refuse Type 3 fonts and Type 42 cannot hold Noto CJK.
            for text in canvas.figure.findobj(Text):
                text.set_path_effects([patheffects.Normal()])
        extent = Bbox.from_extents(0, -canvas.top, canvas.width, 0).padded(_MARGIN)
        canvas.figure.savefig(
            file,
            format=suffix[1:],
            bbox_inches=extent,
            dpi=min(_DPI, int((_MAX_PIXELS / extent.width / extent.height) ** 0.5)),
            metadata=_METADATA.get(suffix),
        )
    return file.getvalue()
