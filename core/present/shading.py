"""Colours a heatmap's cells: by a measure along a ramp, or by the language that leads."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from thinkin.core.languages.attribution import LANGUAGES
from thinkin.core.present.colours import blend, language_colours
from thinkin.core.probes.query import LensQuery
from thinkin.core.results.grid import Grid
from thinkin.core.results.measures import MEASURES, Series, series_in
from thinkin.core.results.run import Array
from thinkin.core.support.text import token_label
from thinkin.data.errors import InputError

LANGUAGE = "language"
LEADING_LANGUAGE = "leading language"
_FAINTEST = 0.35


@dataclass(frozen=True)
class Shading:
    title: str
    levels: Array
    """[layer][position], from 0 to 1, or NaN for no value. With labels, the leader's share."""
    ends: tuple[str, str] = ("", "")
    """What the ramp's two ends stand for."""
    labels: Sequence[str] = ()
    leaders: Array | None = None
    """[layer][position]: the index of the label that leads."""

    def palette(self, ramp: Sequence[str], background: str, fades: int) -> list[str]:
        """The ramp, or else each label's colour in `fades` steps, rising from the background."""
        amounts = np.linspace(1, _FAINTEST, fades)[::-1].tolist()
        colours = language_colours(self.labels).values()
        return [blend(background, own, amount) for own in colours for amount in amounts] or [*ramp]

    def codes(self, colours: int) -> Array:
        """[layer][position]: an index into a palette of that many, or -1 for no value."""
        steps = colours // max(len(self.labels), 1)
        codes: Array = np.nan_to_num((self.levels * steps).clip(0, steps - 1), nan=-1).astype(
            np.int16
        )
        if self.leaders is not None:
            codes += self.leaders * steps
        return codes


def series_title(grid: Grid, series: Series) -> str:
    pinned = series.measure.follows == "pin"
    label = token_label(grid.vocabulary[series.label]) if pinned else series.label
    return series.measure.title.format(label)


def colourings(grid: Grid) -> dict[str, str]:
    """The key and title of every colouring that the grid allows."""
    titles = {series.colouring: series_title(grid, series) for series in series_in(grid)}
    return titles | ({LANGUAGE: LEADING_LANGUAGE} if grid.languages else {})


def shading_of(grid: Grid, colouring: str | None) -> Shading:
    """A grid that lacks the colouring shows the first measure."""
    if colouring == LANGUAGE and grid.languages:
        shares = np.stack(list(grid.languages.values()))
        labels = list(grid.languages)
        return Shading(LEADING_LANGUAGE, shares.max(0), labels=labels, leaders=shares.argmax(0))
    every = series_in(grid)
    series = next((each for each in every if each.colouring == colouring), every[0])
    levels, unit = np.full(grid.entropy.shape, np.nan), series.measure.unit
    levels[:, : series.values.shape[1]] = unit.level(series.values)
    return Shading(series_title(grid, series), levels, unit.ends)


def _asked_colourings(pins: bool, languages: bool) -> list[str]:
    labels = {"pin": ["ID"] if pins else [], "language": LANGUAGES if languages else []}
    known = [m.colouring_of(label) for m in MEASURES for label in labels.get(m.follows, [""])]
    return [*known, LANGUAGE] if languages else known


def needs_languages(colouring: str) -> bool:
    return colouring in {*_asked_colourings(False, True)} - {*_asked_colourings(False, False)}


def check_asked_colouring(query: LensQuery, colouring: str | None) -> None:
    """Before the work. A pin's id is not known until then."""
    known = _asked_colourings(bool(query.pins), query.languages)
    _check_known(colouring and re.sub(r"^pin-\d+", "pin-ID", colouring), known)


def check_colouring(grids: Sequence[Grid], colouring: str | None) -> None:
    """One grid that has it is enough, since models give a pinned token different ids."""
    _check_known(colouring, list(dict.fromkeys(key for grid in grids for key in colourings(grid))))


def _check_known(colouring: str | None, known: Sequence[str]) -> None:
    if colouring and colouring not in known:
        raise InputError(f"This result has no measure {colouring}. Choose from {', '.join(known)}.")
