"""One cell of a grid in detail, for the app's side pane and a web page's hover."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from thinkin.core.results.grid import Grid
from thinkin.core.results.measures import TOP, Series, series_in
from thinkin.core.support.text import layer_label, percent, probability, token_label

MAX_LISTED_TOKENS = 10


class CellFigures(NamedTuple):
    plain: list[str]
    """A line for each unit, such as `entropy 7.70 · KL 0.41 bits`."""
    tokens: dict[tuple[str, int], str]
    """For `next` or `pin` and its id, such as `0.412 #2`."""
    languages: dict[str, float]


def cell_figures(grid: Grid, row: int, position: int, series: Sequence[Series] = ()) -> CellFigures:
    """`series` are the grid's, for a caller that goes through many cells."""
    by_unit: dict[str, list[str]] = {}
    tokens: dict[tuple[str, int], list[str]] = {}
    languages = {}
    for measure, label, values in series or series_in(grid):
        if measure is TOP or position >= values.shape[1]:
            continue
        value = values.item(row, position)
        if measure.follows == "language":
            languages[label] = value
        elif measure.follows:
            token = grid.token_ids[position + 1] if measure.follows == "next" else label
            tokens.setdefault((measure.follows, token), []).append(measure.unit.write(value))
        else:
            figure = f"{measure.short_title or measure.title} {measure.unit.write(value)}"
            by_unit.setdefault(measure.unit.name, []).append(figure)
    plain = [f"{' · '.join(figures)} {unit}".rstrip() for unit, figures in by_unit.items()]
    return CellFigures(plain, {key: " ".join(own) for key, own in tokens.items()}, languages)


def top_tokens(grid: Grid, row: int, position: int) -> list[tuple[int, float]]:
    cell = row, position
    return list(zip(grid.top_ids[cell].tolist(), grid.top_probs[cell].tolist(), strict=True))


def cell_lines(grid: Grid, series: Sequence[Series], row: int, position: int) -> Iterator[str]:
    yield f"layer {layer_label(grid.layers[row])}, position {position}"
    for token, chance in top_tokens(grid, row, position)[:MAX_LISTED_TOKENS]:
        yield f"{probability(chance)} {token_label(grid.vocabulary[token])} (id {token})"
    figures = cell_figures(grid, row, position, series)
    yield from figures.plain
    for (follows, token), standing in figures.tokens.items():
        yield f"{follows} {token_label(grid.vocabulary[token])}: {standing}"
    if figures.languages:
        yield ", ".join(f"{code} {percent(share)}" for code, share in figures.languages.items())
