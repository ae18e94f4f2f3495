"""The colour of each heatmap cell, and of the text on it."""

from collections.abc import Sequence

import numpy as np

from thinkin.core.present.colours import ENTROPY_RAMP, language_colours
from thinkin.core.results.grid import Grid
from thinkin.core.results.measures import Measure
from thinkin.core.results.run import Array

_NO_VALUE = 0.97
_FAINTEST = 0.15


def _channels(colours: Sequence[str]) -> Array:
    return np.array([[byte / 255 for byte in bytes.fromhex(colour[1:])] for colour in colours])


def ramp(levels: Array) -> Array:
    """Levels from 0 to 1, as RGB along a new last axis."""
    stops = np.linspace(0, 1, len(ENTROPY_RAMP))
    return np.stack([np.interp(levels, stops, c) for c in _channels(ENTROPY_RAMP).T], axis=-1)


def cell_colours(grid: Grid, measure: Measure | None) -> Array:
    """[layer][position][rgb]. A leading language fades to white as its share falls."""
    if measure is None:
        shares = np.stack(list(grid.languages.values()))
        leading = _channels(list(language_colours(grid.languages).values()))[shares.argmax(0)]
        return np.asarray(1 - (1 - leading) * shares.max(0).clip(_FAINTEST, 1)[..., None])
    colours, levels = np.full((*grid.entropy.shape, 3), _NO_VALUE), measure.levels()
    colours[:, : levels.shape[1]] = ramp(levels)
    return colours
