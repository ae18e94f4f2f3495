"""Renders a heatmap's cells and its legend."""

from collections.abc import Sequence

from rich.style import Style
from rich.text import Text

from thinkin.core.present.blocks import Heatmap
from thinkin.core.present.shading import Shading
from thinkin.core.support.text import printable
from thinkin.tui.draw.colours import Ink, on_colour
from thinkin.tui.draw.labels import fit_token

_FADES = 4
_SHADES = " ░▒▓█"


class Heat:
    """Make a new one when the cells change."""

    def __init__(self, heatmap: Heatmap, ink: Ink) -> None:
        self._text, shading = heatmap.text, heatmap.shading
        # Each is a style, and a character that stands in for it where there is no colour.
        if ink.depth:
            fades = 1 if ink.depth == "standard" else _FADES
            palette = shading.palette(ink.ramp_colours(), ink.background, fades)
            swatches = [("", on_colour(colour)) for colour in palette]
        else:
            initials = [
                name[:1].upper() if name.isascii() else "?"
                for name in map(printable, shading.labels)
            ]
            swatches = [(shade, Style()) for shade in initials or _SHADES]
        self._codes = shading.codes(len(swatches))
        self._swatches = [*swatches, ("", Style())]
        self.legend = _legend(shading, swatches)

    def cell(self, row: int, position: int, width: int) -> tuple[str, Style]:
        """Its text and a gap in `width` cells; at a width of one, its colour alone."""
        shade, style = self._swatches[self._codes[row, position]]
        if width == 1:
            return shade or " ", style
        return shade + fit_token(self._text(row, position), width - 1 - len(shade)) + " ", style


def _legend(shading: Shading, swatches: Sequence[tuple[str, Style]]) -> Text:
    legend = Text(f"{shading.title} ", no_wrap=True, overflow="ellipsis")
    if shading.labels:
        fades = len(swatches) // len(shading.labels)
        for label, (shade, style) in zip(shading.labels, swatches[fades - 1 :: fades], strict=True):
            legend.append(f"{shade} {printable(label)} ", style)
        return legend
    legend.append(f" {shading.ends[0]} ")
    for shade, style in swatches[:: 1 + len(swatches) // 13]:
        legend.append(shade or " ", style)
    return legend.append(f" {shading.ends[1]}")
