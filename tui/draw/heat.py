"""Colours a grid's cells, and draws the legend."""

import numpy as np
from rich.style import Style
from rich.text import Text

from thinkin.core.present.colours import language_colours
from thinkin.core.results.grid import Grid
from thinkin.core.results.measures import Measure, measure_for
from thinkin.core.support.text import printable
from thinkin.tui.draw.colours import Ink, Swatch, blend, on_colour
from thinkin.tui.draw.labels import fit_token

_STRENGTHS = (0.35, 0.55, 0.78, 1.0)
_PLAIN = Swatch(Style())


class Heat:
    """A grid under one colouring. Make a new one when the grid's cells change."""

    def __init__(self, grid: Grid, colouring: str, ink: Ink) -> None:
        self._grid = grid
        self._codes = np.full(grid.entropy.shape, -1, dtype=np.int16)
        self.legend = Text(no_wrap=True, overflow="ellipsis")
        measure = measure_for(grid, colouring)
        swatches = self._by_measure(measure, ink) if measure else self._by_language(ink)
        self._swatches = (*swatches, _PLAIN)

    def _by_measure(self, measure: Measure, ink: Ink) -> tuple[Swatch, ...]:
        levels, swatches = measure.levels(), ink.swatches()
        self._codes[:, : levels.shape[1]] = (levels * len(swatches)).clip(0, len(swatches) - 1)
        self.legend.append(f"{measure.title}  {measure.ends[0]} ")
        for swatch in swatches[:: 1 + len(swatches) // 13]:
            self.legend.append(swatch.shade or " ", swatch.style)
        self.legend.append(f" {measure.ends[1]}")
        return swatches

    def _by_language(self, ink: Ink) -> tuple[Swatch, ...]:
        shares = np.stack(list(self._grid.languages.values()))
        strength = (shares.max(0) * len(_STRENGTHS)).clip(0, len(_STRENGTHS) - 1)
        self._codes[:] = shares.argmax(0) * len(_STRENGTHS) + strength.astype(int)
        swatches: list[Swatch] = []
        self.legend.append("leading language ")
        for code, colour in language_colours(self._grid.languages).items():
            initial = printable(code)[:1].upper() if code.isascii() else "?"
            for amount in _STRENGTHS:
                faded = blend(ink.background, colour, 1 if ink.depth == "standard" else amount)
                swatches.append(Swatch(on_colour(faded)) if ink.depth else Swatch(Style(), initial))
            self.legend.append(f"{swatches[-1].shade} {printable(code)} ", swatches[-1].style)
        return tuple(swatches)

    def cell(self, row: int, position: int, width: int) -> tuple[str, Style]:
        """Its top token and a gap in `width` cells; at a width of one, its colour alone."""
        swatch = self._swatches[self._codes[row, position]]
        if width == 1:
            return swatch.shade or " ", swatch.style
        token = self._grid.vocabulary[int(self._grid.top_ids[row, position, 0])]
        return swatch.shade + fit_token(token, width - 1 - len(swatch.shade)) + " ", swatch.style
