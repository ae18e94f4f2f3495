"""Grids as a tidy table, with one observation a row."""

from collections.abc import Iterator, Sequence

import numpy as np

from thinkin.core.present.kind import RowGroup, settings_rows
from thinkin.core.present.window import Window
from thinkin.core.results.grid import Grid
from thinkin.core.results.measures import TOP, series_in
from thinkin.core.results.run import Array
from thinkin.core.support.text import token_label

GRID_COLUMNS = (
    *("run", "model", "measure", "label", "layer", "position", "input_id", "input_token"),
    *("token_id", "text", "value"),
)


def grid_rows(grids: Sequence[Grid], window: Window) -> Iterator[RowGroup]:
    for index, grid in enumerate(grids):
        for part in settings_rows, _word_rows, _cell_rows:
            yield from ({"run": index, "model": grid.model} | rows for rows in part(grid, window))


def spaced(token_ids: Sequence[int]) -> str:
    return " ".join(map(str, token_ids))


def _word_rows(grid: Grid, window: Window) -> Iterator[RowGroup]:
    yield {"measure": "prompt", "text": grid.prompt}
    for first, second in grid.overlaps:
        yield {"measure": "overlap", "label": first, "text": second}
    shown = window.rows(grid)
    for label, word in grid.words.items():
        own = {"label": label, "text": word.typed}
        by_layer = own | {"layer": grid.layers[shown]}
        yield own | {"measure": "word_sequence", "text": list(map(spaced, word.sequences))}
        yield own | {"measure": "word_predicted", "value": int(word.predicted)}
        yield by_layer | {"measure": "word_logprob", "value": word.logprob[shown]}
        if likeliest := [token_label(word.spellings[at]) for at in word.likeliest[shown]]:
            yield by_layer | {"measure": "word_likeliest", "text": likeliest}


def _cell_rows(grid: Grid, window: Window) -> Iterator[RowGroup]:
    rows, positions = window.rows(grid), window.positions(grid)
    shown, input_ids = (rows, slice(positions.start, positions.stop)), np.array(grid.token_ids)
    texts = {token: token_label(text) for token, text in grid.vocabulary.items()}

    def cells(measure: str, label: object, values: Array, ids: Array | None = None) -> RowGroup:
        def each(array: Array) -> Array:
            return np.broadcast_to(array, values.shape)[shown].ravel()

        places = each(np.arange(values.shape[1]))
        found = {"measure": measure, "label": label, "value": each(values)}
        found |= {"layer": each(grid.layers[:, None]), "position": places}
        found |= with_texts("input_id", "input_token", input_ids[places])
        return found if ids is None else found | with_texts("token_id", "text", each(ids))

    def with_texts(id_column: str, text_column: str, ids: Array) -> RowGroup:
        return {id_column: ids, text_column: list(map(texts.__getitem__, ids.tolist()))}

    for k in range(grid.top_ids.shape[2]):
        yield cells(TOP.key, k + 1, grid.top_probs[..., k], grid.top_ids[..., k])
    for measure, label, values in series_in(grid):
        if measure.follows == "next":
            yield cells(measure.key, "", values, input_ids[1:])
        elif measure.follows == "pin":
            yield cells(measure.key, "", values, np.array(label))
        elif measure is not TOP:
            yield cells(measure.key, label, values)
