"""A grid that fills in, some positions at a time."""

import msgspec
import numpy as np

from thinkin.core.results.grid import Grid
from thinkin.core.results.measures import series_in
from thinkin.core.results.run import Array

Cells = dict[str, Array]
"""Arrays of shape [layer][position]…, under the names that `cell_arrays` gives them."""


def cell_arrays(grid: Grid) -> Cells:
    """Every array of the grid that has a value for each position."""
    measured = {f"{each.measure.key} {each.label}": each.values for each in series_in(grid)}
    return measured | {"top_ids": grid.top_ids, "top_probs": grid.top_probs}


class Columns(msgspec.Struct, eq=False, tag=True):
    """The finished cells of some positions."""

    positions: Array
    cells: Cells
    vocabulary: dict[int, str]


class PartialGrid(msgspec.Struct, eq=False, tag=True):
    grid: Grid
    ready: Array
    """[position]: whether that column has been computed."""
    text_ends: bool = False
    """Whether generation stops here: at the model's end of text, or with its context full."""

    @classmethod
    def finished(cls, grid: Grid) -> "PartialGrid":
        return cls(grid, np.ones(len(grid.tokens), dtype=bool))

    def columns(self, positions: Array, vocabulary: dict[int, str]) -> Columns:
        """What another copy of this grid needs, to have these positions too."""
        arrays = cell_arrays(self.grid).items()
        cells = {name: array[:, positions[positions < array.shape[1]]] for name, array in arrays}
        return Columns(positions, cells, vocabulary)

    def fill(self, columns: Columns) -> None:
        for name, array in cell_arrays(self.grid).items():
            # The last position has no next token.
            existing = columns.positions[columns.positions < array.shape[1]]
            array[:, existing] = columns.cells[name]
        self.grid.vocabulary.update(columns.vocabulary)
        self.ready[columns.positions] = True
