"""A grid that fills in, some positions at a time."""

import msgspec
import numpy as np

from thinkin.core.results.grid import Grid
from thinkin.core.results.run import Array

Cells = dict[str, Array]
"""Arrays of shape [layer][position]…, under the names that `cell_arrays` gives them."""


def cell_arrays(grid: Grid) -> Cells:
    """Every array of the grid that has a value for each position."""
    arrays = {
        "top_ids": grid.top_ids,
        "top_probs": grid.top_probs,
        "entropy": grid.entropy,
        "kl": grid.kl,
    }
    for name, track in [("next", grid.next_token), *grid.pins.items()]:
        arrays[f"logprob {name}"], arrays[f"rank {name}"] = track.logprob, track.rank
    return arrays | {f"share {code}": shares for code, shares in grid.languages.items()}


class Columns(msgspec.Struct, eq=False):
    """The finished cells of some positions."""

    positions: Array
    cells: Cells
    vocabulary: dict[int, str]


class PartialGrid(msgspec.Struct, eq=False):
    grid: Grid
    ready: Array
    """[position]: whether that column has been computed."""

    @classmethod
    def finished(cls, grid: Grid) -> "PartialGrid":
        return cls(grid, np.ones(len(grid.tokens), dtype=bool))

    def fill(self, columns: Columns) -> None:
        for name, array in cell_arrays(self.grid).items():
            # The last position has no next token.
            exists = columns.positions < array.shape[1]
            array[:, columns.positions[exists]] = columns.cells[name][:, exists]
        self.grid.vocabulary.update(columns.vocabulary)
        self.ready[columns.positions] = True
