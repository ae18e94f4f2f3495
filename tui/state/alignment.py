"""Lines up grids by character offset and relative depth."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from thinkin.core.results.grid import Grid


@dataclass(frozen=True)
class Alignment:
    layers: list[float]
    """The deepest grid's, from the top of the screen down."""
    rows: list[list[int]]
    """For each grid, the index of its layer on each line."""
    columns: list[list[int]]
    """For each grid, its position in each column, or -1 where none of its tokens ends."""

    def row_of(self, layer: float | None) -> int:
        return 0 if layer is None else int(np.abs(np.array(self.layers) - layer).argmin())

    def column_of(self, column: int | None) -> int:
        last = len(self.columns[0]) - 1
        return last if column is None else min(max(column, 0), last)

    def position_at(self, grid: int, column: int) -> int:
        """The grid's last token that ends in the column or before it."""
        positions = self.columns[grid]
        return next((positions[at] for at in range(column, -1, -1) if positions[at] >= 0), 0)


def align(grids: Sequence[Grid], layer_range: tuple[float, float] | None) -> Alignment:
    deepest = max((grid.layers for grid in grids), key=len)
    low, high = layer_range or (0, deepest[-1])
    layers = [layer for layer in deepest[::-1].tolist() if low <= layer <= high]
    layers = layers or deepest[::-1].tolist()
    depths = np.array(layers)[:, None] / deepest[-1]
    rows = [np.abs(grid.layers / grid.layers[-1] - depths).argmin(1).tolist() for grid in grids]
    if all(grid.token_ids == grids[0].token_ids for grid in grids):
        return Alignment(layers, rows, [list(range(len(grids[0].tokens)))] * len(grids))

    # Chat templates give the same message different beginnings, so those go by their ends.
    longest = max((grid.prompt for grid in grids), key=len)
    from_end = not all(longest.startswith(grid.prompt) for grid in grids)
    places = [_places(grid, len(grid.prompt) * from_end) for grid in grids]
    every = sorted({place for own in places for place in own})
    return Alignment(layers, rows, [[own.get(place, -1) for place in every] for own in places])


def _places(grid: Grid, origin: int) -> dict[tuple[int, int], int]:
    """Where each token ends. Of the bytes of one character, the last is the one that lines up."""
    offsets = grid.offsets or range(len(grid.tokens))
    left = Counter(offsets)
    places = {}
    for position, offset in enumerate(offsets):
        left[offset] -= 1
        places[offset - origin, -left[offset]] = position
    return places
