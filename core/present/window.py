"""The part of a result that an export shows."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from thinkin.core.present.shading import check_colouring
from thinkin.core.results.grid import Grid
from thinkin.core.results.run import Run
from thinkin.core.support.text import layer_label
from thinkin.data.errors import InputError


@dataclass(frozen=True)
class Window:
    from_layer: float = 0
    start: int | None = None
    stop: int | None = None
    """`start` and `stop` select positions as a Python slice does."""

    def rows(self, run: Run) -> slice:
        return slice(int(np.searchsorted(run.layers, self.from_layer)), None)

    def positions(self, grid: Grid) -> range:
        return range(len(grid.tokens))[self.start : self.stop]

    def check(self, runs: Sequence[Run]) -> None:
        for run in runs:
            if not 0 <= self.from_layer <= run.layers[-1]:
                raise InputError(
                    f"{run.model} has no layer {self.from_layer:g}. "
                    f"Start from a layer between 0 and {layer_label(run.layers[-1])}."
                )
            if isinstance(run, Grid) and not self.positions(run):
                raise InputError(
                    f"No position is selected. With {run.model} the prompt has positions "
                    f"0 to {len(run.tokens) - 1}; choose among those."
                )

    def omissions(self, run: Run) -> Iterator[str]:
        """A sentence for each thing that the window leaves out."""
        if first := self.rows(run).start:
            yield f"Layers below {layer_label(run.layers[first])} are left out."
        if isinstance(run, Grid) and len(shown := self.positions(run)) < len(run.tokens):
            yield f"Only {span(shown)} of {len(run.tokens):,} are included."


WHOLE = Window()


@dataclass(frozen=True)
class Selection:
    window: Window = WHOLE
    colouring: str | None = None
    """Of a heatmap. None is entropy."""

    def check(self, runs: Sequence[Run]) -> None:
        self.window.check(runs)
        if grids := [run for run in runs if isinstance(run, Grid)]:
            check_colouring(grids, self.colouring)


def span(positions: range) -> str:
    return f"positions {positions[0]:,} to {positions[-1]:,}"
